"""Writing for one person: their language, number format and time zone."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache, lru_cache
from typing import Any
from zoneinfo import available_timezones

from babel import Locale, UnknownLocaleError
from django.conf import settings
from django.utils import timezone, translation

from approvals.conf import LANGUAGES
from approvals.models import Preferences
from sayso_client.shared.language import Reader, written_for


@contextmanager
def localized(language: str, time_zone: str, region: str = "") -> Iterator[None]:
    """`region` is a tag such as `es-MX`, and decides how numbers are written."""
    with (
        translation.override(language),
        timezone.override(time_zone if time_zone in time_zones() else None),
        written_for(Reader(_locale(region or language), translation.gettext)),
    ):
        yield


def localized_for(user: Any) -> AbstractContextManager[None]:
    """For a message, which has no browser to ask."""
    chosen = Preferences.objects.filter(user=user).first() or Preferences()
    return localized(spoken([chosen.language, settings.LANGUAGE_CODE]), chosen.time_zone)


def spoken(wanted: Iterable[str]) -> str:
    """Give the first of these languages that Sayso has. The project's own may be others."""
    languages = (tag.lower().partition("-")[0] for tag in wanted)
    return next((each for each in languages if each in dict(LANGUAGES)), "en")


@cache
def time_zones() -> frozenset[str]:
    return frozenset(available_timezones())


@lru_cache(maxsize=256)
def _locale(tag: str) -> str:
    with suppress(ValueError, UnknownLocaleError):
        return str(Locale.parse(tag, sep="-"))
    return "en"
