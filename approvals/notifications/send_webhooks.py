"""Sending a webhook, signed as Standard Webhooks says."""

import socket
import ssl
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import cache, partial
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx
from standardwebhooks import Webhook

from approvals.conf import conf
from approvals.models import Delivery, Endpoint
from approvals.notifications.outgoing import Gone, Send, Undelivered

_TIMEOUT = 15
"""Seconds, the least that the standard asks a sender to wait."""
_NAT64 = ip_network("64:ff9b::/96")


def by_webhook(deliveries: Sequence[Delivery]) -> Send | None:
    endpoint = Endpoint.objects.filter(pk=deliveries[0].recipient, enabled=True).first()
    return partial(_post, endpoint, deliveries[0]) if endpoint else None


def is_allowed(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        translated = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    is_public = address.is_global and not (address.is_multicast or address.is_reserved)
    return is_public or any(address in network for network in conf.WEBHOOK_NETWORKS)


def _post(endpoint: Endpoint, delivery: Delivery) -> str:
    url, now, message_id = httpx.URL(endpoint.url), datetime.now(UTC), f"msg_{delivery.id.hex}"
    host = url.raw_host.decode()
    headers = {
        "Host": url.netloc.decode(),
        "Content-Type": "application/json",
        "User-Agent": "Sayso",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(endpoint.secret).sign(message_id, now, delivery.body),
    }
    with httpx.Client(timeout=_TIMEOUT, trust_env=False, verify=_tls()) as client:
        # To the very address that was checked: looked up again, the name might give another.
        for address in _addresses(host):
            request = client.build_request(
                "POST",
                url.copy_with(host=address),
                headers=headers,
                content=delivery.body,
                extensions={"sni_hostname": host},
            )
            try:
                # Streamed and never read, so that an endless answer costs nothing.
                response = client.send(request, stream=True)
            except (httpx.ConnectError, httpx.ConnectTimeout):
                continue
            response.close()
            return _outcome(response)
    raise Undelivered("No connection could be made, or its certificate is not trusted.")


def _addresses(host: str) -> list[str]:
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise Undelivered(f"The name {host} could not be looked up.") from None
    addresses = list(dict.fromkeys(str(each[4][0]) for each in found))
    if allowed := [each for each in addresses if is_allowed(ip_address(each))]:
        return allowed[:3]
    raise Undelivered(f"{addresses[0]} is a private address. See SAYSO_WEBHOOK_NETWORKS.")


def _outcome(response: httpx.Response) -> str:
    words = f"HTTP {response.status_code}"
    if response.is_success:
        return words
    if response.status_code == httpx.codes.GONE:
        raise Gone(f"{words}, so the endpoint was turned off.")
    words += ". Redirects are not followed." * response.is_redirect
    raise Undelivered(words, retry_after=_retry_after(response.headers.get("Retry-After", "")))


def _retry_after(header: str) -> timedelta:
    """It is a number of seconds or a date. Anything else asks for nothing."""
    try:
        if header.isdecimal():
            return timedelta(seconds=int(header))
        date = parsedate_to_datetime(header)
        return date.replace(tzinfo=date.tzinfo or UTC) - datetime.now(UTC)
    except (ValueError, OverflowError):
        return timedelta()


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()
