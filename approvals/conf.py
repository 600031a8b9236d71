"""Sayso's settings: each is read from the `SAYSO` dict, then from `SAYSO_<NAME>`, then from here.

docs/django.md says what they mean.
"""

import os
from collections.abc import Callable, Sequence
from functools import cached_property
from importlib.util import find_spec
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, TypeVar

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.conf import global_settings, settings
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.dispatch import receiver

from approvals.domain.signatures import read_private_key

T = TypeVar("T")


def _setting(name: str, parse: Callable[[Any], T], default: Any) -> "cached_property[T]":
    def read(conf: "Conf") -> T:
        own = getattr(settings, "SAYSO", {})
        given = own.get(name, os.environ.get(f"SAYSO_{name}", "").strip() or None)
        try:
            return parse(default if given is None else given)
        except (ValueError, TypeError, AttributeError) as error:
            source = f'SAYSO["{name}"]' if name in own else f"SAYSO_{name}"
            raise ImproperlyConfigured(f"{source} {error}") from None

    return cached_property(read)


def _limit(given: object) -> int:
    if not str(given).isdecimal() or int(str(given)) < 1:
        raise ValueError(f"must be a whole number above 0, not {given!r}.")
    return int(str(given))


def _path(given: str | Path) -> Path:
    return Path(getattr(settings, "BASE_DIR", ""), Path(given).expanduser()).resolve()


def _url(given: str) -> str:
    if given and not given.lower().startswith(("https://", "http://")):
        raise ValueError("must look like https://sayso.example.com")
    return given.rstrip("/")


def _networks(given: str | list[str]) -> list[IPv4Network | IPv6Network]:
    listed = given.replace(",", " ").split() if isinstance(given, str) else given
    try:
        return [ip_network(each, strict=False) for each in listed]
    except ValueError as error:
        raise ValueError(f"must list networks like 10.0.0.0/8: {error}") from None


def _flag(given: object) -> bool:
    if not isinstance(given, bool):
        raise ValueError("must be True or False.")
    return given


def _signing_key(given: str | Path) -> Ed25519PrivateKey | None:
    """It is the key itself, or the path of its file."""
    if not given or "-----BEGIN" in str(given):
        return read_private_key(str(given).replace("\\n", "\n")) if given else None
    try:
        return read_private_key(_path(given).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ValueError(f"is neither PEM nor a file that can be read: {error.strerror}.") from None


def _slack_token(start: str) -> Callable[[str], str]:
    def parse(given: str) -> str:
        if given and not given.strip().startswith(start):
            raise ValueError(f"must start with {start}")
        if given and find_spec("slack_bolt") is None:
            raise ValueError("needs Sayso installed with its [slack] extra.")
        return given.strip()

    return parse


class Conf:
    CONFIG = _setting("CONFIG", lambda given: _path(given) if given else None, "")
    DATA_DIR = _setting("DATA_DIR", _path, ".sayso")
    PUBLIC_URL = _setting("PUBLIC_URL", _url, "")
    MANAGE_USERS = _setting("MANAGE_USERS", _flag, False)
    METRICS_TOKEN = _setting("METRICS_TOKEN", str.strip, "")

    SIGNING_KEY = _setting("SIGNING_KEY", _signing_key, "")
    SIGN_SECONDS = _setting("SIGN_SECONDS", _limit, 60)

    MAX_STEPS = _setting("MAX_STEPS", _limit, 2_000)
    MAX_REVIEWS = _setting("MAX_REVIEWS", _limit, 500)
    MAX_SECONDS = _setting("MAX_SECONDS", _limit, 900)
    MAX_PARALLEL_RUNS = _setting("MAX_PARALLEL_RUNS", _limit, 100)
    MAX_BODY_BYTES = _setting("MAX_BODY_BYTES", _limit, 2 * 1024 * 1024)
    MAX_REQUESTS_PER_MINUTE = _setting("MAX_REQUESTS_PER_MINUTE", _limit, 30_000)

    NOTICE_SECONDS = _setting("NOTICE_SECONDS", lambda given: given and _limit(given), 300)
    CHAT_URLS = _setting("CHAT_URLS", lambda given: dict[str, str](given), {})
    WEBHOOK_NETWORKS = _setting("WEBHOOK_NETWORKS", _networks, [])

    SLACK_BOT_TOKEN = _setting("SLACK_BOT_TOKEN", _slack_token("xoxb-"), "")
    SLACK_APP_TOKEN = _setting("SLACK_APP_TOKEN", _slack_token("xapp-"), "")
    SLACK_API_URL = _setting("SLACK_API_URL", _url, "https://slack.com/api")

    load_errors: Sequence[str] = ()
    """With `serve --reload`, what is wrong with the project. Every page shows it."""

    def load(self) -> None:
        """Read them all, and raise if one is wrong."""
        for name in NAMES:
            getattr(self, name)

    @property
    def sends_mail(self) -> bool:
        """Django's own default, an SMTP server on localhost, is not taken for a choice."""
        chosen = map(is_chosen, ("EMAIL_BACKEND", "EMAIL_HOST", "EMAIL_PORT"))
        return bool(settings.EMAIL_HOST) and any(chosen)


NAMES = [name for name in vars(Conf) if name.isupper()]
PACKAGE = Path(__file__).resolve().parent
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent
"""Holds `templates/` and `static/`. A wheel has them in the package, and a checkout beside it."""

LANGUAGES = [("en", "English"), ("es", "Español")]

conf = Conf()


@receiver(setting_changed)
def _read_again(**_: object) -> None:
    vars(conf).clear()


def is_chosen(name: str) -> bool:
    """Whether the project has set this one of Django's settings to something of its own."""
    return bool(getattr(settings, name) != getattr(global_settings, name))


def private_folder(folder: Path) -> Path:
    """Make it if need be, out of the reach of other users and of git."""
    if not folder.is_dir():
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n")
    return folder


def write_privately(name: str, text: str) -> None:
    """Replace a file in the data folder, whole or not at all."""
    folder = private_folder(conf.DATA_DIR)
    with NamedTemporaryFile("w", encoding="utf-8", dir=folder, delete=False) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    Path(file.name).replace(folder / name)
