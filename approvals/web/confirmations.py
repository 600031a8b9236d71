"""Asking for a code or a passkey, once a service has said that it needs one."""

from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlencode

from django.http import HttpRequest
from django.http.request import split_domain_port
from django.urls import reverse
from django.utils.translation import gettext as _

from approvals.accounts import factors
from approvals.accounts.factors import Challenge
from approvals.domain.errors import Invalid, Unconfirmed
from approvals.domain.states import Factor
from approvals.models import Confirmation, Review
from sayso_client.shared.values import dumps

RETURN_KEY = "sayso_return"
"""In the session: the page that someone left to set a factor up, and the factor that it needs."""


@dataclass(frozen=True)
class Prompt:
    words: str
    error: str
    ticket: str
    takes_code: bool
    passkey_options: str
    """JSON, if they have a passkey."""
    set_up_url: str
    """If they have nothing that would do."""
    needs_a_name: bool
    """A browser offers no passkey at an IP address."""


class Confirming:
    """What one form says of who sent it."""

    def __init__(self, request: HttpRequest) -> None:
        self.request, self.error = request, ""

    def given(self) -> Confirmation | None:
        """One that is wrong counts as none, so the person is asked again."""
        sent = self.request.POST
        credential, code = sent.get("credential", ""), sent.get("code", "").strip()
        if "ticket" not in sent or not (credential or code):
            return None
        try:
            challenge = Challenge.from_ticket(self.request.user, sent["ticket"])
            return (
                challenge.met_by_passkey(credential) if credential else challenge.met_by_code(code)
            )
        except Invalid as invalid:
            self.error = invalid.problems[0].message
            return None

    def prompt(self, need: Unconfirmed, review: Review) -> Prompt:
        user, factor = self.request.user, need.factor
        held, challenge = factors.held_by(user, factor), Challenge.new(user, need.subject, factor)
        words, set_up_url = str(need), ""
        if not factors.accepted_for(factor):
            words = _("A rule asks for a second factor, which this server cannot check.")
        elif not held:
            query = urlencode({"factor": factor})
            set_up_url = f"{reverse('approvals:set_up_factor', args=[review.id])}?{query}"
            words = (
                _("This needs a passkey, and you have none yet.")
                if factor == Factor.PASSKEY
                else _("This needs an authenticator code or a passkey, and you have neither yet.")
            )
        wants_passkey = "webauthn" in held or factor == Factor.PASSKEY
        return Prompt(
            words,
            self.error,
            challenge.ticket,
            takes_code="totp" in held,
            passkey_options=dumps(challenge.passkey_options()) if "webauthn" in held else "",
            set_up_url=set_up_url,
            needs_a_name=wants_passkey and is_at_an_address(self.request),
        )


def forget_way_back(request: HttpRequest, review: Review) -> None:
    way_back = request.session.get(RETURN_KEY)
    is_back = way_back and way_back["url"] == review.get_absolute_url()
    # A page that is still open in another tab refreshes itself, and has not been come back to.
    if is_back and request.headers.get("Sec-Fetch-Mode", "navigate") == "navigate":
        del request.session[RETURN_KEY]


def is_at_an_address(request: HttpRequest) -> bool:
    try:
        return bool(ip_address(split_domain_port(request.get_host())[0].strip("[]")))
    except ValueError:
        return False
