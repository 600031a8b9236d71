"""Showing each page in its reader's language, number format and time zone."""

from functools import wraps
from typing import Any
from urllib.parse import unquote

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.cache import patch_vary_headers
from django.utils.translation.trans_real import parse_accept_lang_header

from approvals.accounts.localization import localized, spoken
from approvals.models import Preferences
from approvals.web.middleware import View

_ZONE_COOKIE = "sayso_zone"
"""Set by the page's script, since browsers send no time zone."""


def preferences_of(user: object) -> Preferences:
    """Give the saved ones, or the defaults. Django keeps either answer on the user."""
    return getattr(user, "sayso_preferences", None) or Preferences()


def habits_of(user: object, request: HttpRequest) -> tuple[str, str, str]:
    """Give the language, the time zone and the region, as `localized` takes them."""
    chosen = preferences_of(user)
    tags = [tag for tag, _ in parse_accept_lang_header(request.headers.get("Accept-Language", ""))]
    wanted = [chosen.language, request.COOKIES.get(settings.LANGUAGE_COOKIE_NAME, ""), *tags]
    language = spoken([*wanted, settings.LANGUAGE_CODE])
    # Someone who reads German gets English words, but still their own numbers.
    region = next((tag for tag in tags if tag.startswith(chosen.language)), "")
    return language, chosen.time_zone or unquote(request.COOKIES.get(_ZONE_COOKIE, "")), region


def locale_middleware(view: View) -> View:
    @wraps(view)
    def wrapper(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        with localized(*habits_of(request.user, request)):
            response = view(request, **kwargs)
        patch_vary_headers(response, ["Accept-Language"])
        return response

    return wrapper
