"""Whole addresses of Sayso's pages, for messages."""

from urllib.parse import urlsplit

from django.conf import settings
from django.urls import get_script_prefix, reverse

from approvals.conf import conf


def absolute_url(path: str) -> str:
    """The setting may name the site, or Sayso's prefix on it. A worker has no request to ask."""
    script = get_script_prefix().rstrip("/")
    prefix = reverse("approvals:inbox").removeprefix(script).rstrip("/")
    site = conf.PUBLIC_URL.removesuffix(prefix)
    mount = "" if urlsplit(site).path else (settings.FORCE_SCRIPT_NAME or "").rstrip("/")
    return f"{site}{mount}{path.removeprefix(script)}"
