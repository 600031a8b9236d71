"""Showing each page in its reader's language, number format and time zone."""

from collections.abc import Callable
from urllib.parse import unquote

from django.http import HttpRequest, HttpResponse
from django.utils import translation
from django.utils.cache import patch_vary_headers
from django.utils.translation.trans_real import parse_accept_lang_header

from approvals.localization import localized
from approvals.models import Preferences

_ZONE_COOKIE = "sayso_zone"
"""Set by the page's script, since browsers send no time zone."""

View = Callable[[HttpRequest], HttpResponse]


def preferences_of(request: HttpRequest) -> Preferences:
    """Give the saved ones, or the defaults. Django keeps either answer on the user."""
    return getattr(request.user, "sayso_preferences", None) or Preferences()


def as_the_reader_reads(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        chosen = preferences_of(request)
        language = chosen.language or translation.get_language_from_request(request)
        tags = [
            tag for tag, _ in parse_accept_lang_header(request.headers.get("Accept-Language", ""))
        ]
        # Someone who reads German gets English words, but still their own numbers.
        region = next((tag for tag in tags if tag.startswith(chosen.language)), "")
        zone = chosen.time_zone or unquote(request.COOKIES.get(_ZONE_COOKIE, ""))
        with localized(language, zone, region):
            response = get_response(request)
        patch_vary_headers(response, ["Accept-Language"])
        return response

    return middleware
