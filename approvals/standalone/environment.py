"""Reading Sayso's environment variables, and saying what is wrong with one."""

import os
import re
import secrets
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured
from filelock import FileLock

from approvals.conf import private_folder
from approvals.domain import mail_settings

_CHAT = "SAYSO_CHAT_URL"


def text(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def listed(name: str) -> list[str]:
    return text(name).replace(",", " ").split()


def choice(name: str, *options: str) -> str:
    """The first option is the default."""
    if (given := text(name, options[0]).lower()) not in options:
        raise ImproperlyConfigured(f"{name} must be {' or '.join(options)}, not {given!r}.")
    return given


def data_dir() -> Path:
    folder = Path(text("SAYSO_DATA_DIR", ".sayso")).expanduser().resolve()
    return private_folder(folder)


def stored_secret(path: Path) -> str:
    with FileLock(path.with_suffix(".lock")):
        if not path.exists() or not path.read_text():
            path.touch(mode=0o600)
            path.write_text(secrets.token_urlsafe(50))
        return path.read_text()


def public_url() -> str:
    """Give the origin at which people reach Sayso, or nothing if it is not set."""
    given = text("SAYSO_PUBLIC_URL")
    return given and _origin("SAYSO_PUBLIC_URL", given, "https://sayso.example.com")


def cors_origins() -> list[str]:
    name = "SAYSO_CORS_ORIGINS"
    return [_origin(name, each, "https://chat.example.com") for each in listed(name)]


def _origin(name: str, given: str, example: str) -> str:
    url = urlsplit(given := given.rstrip("/").lower())
    if url.scheme not in ("http", "https") or given != f"{url.scheme}://{url.netloc}":
        raise ImproperlyConfigured(f"{name} must look like {example}")
    return given


def database(folder: Path) -> dict[str, Any]:
    url = text("SAYSO_DATABASE_URL")
    if url.lower().startswith(("postgres://", "postgresql://")):
        return _postgres(url)
    if url and not url.startswith("sqlite:///"):
        raise ImproperlyConfigured("SAYSO_DATABASE_URL must start with postgres:// or sqlite:///")
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": url.removeprefix("sqlite:///") or str(folder / "sayso.sqlite3"),
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
            # FULL, so that an acknowledged decision survives a power cut too.
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
        },
    }


def _postgres(url: str) -> dict[str, Any]:
    _require_extra("postgres", "procrastinate", "SAYSO_DATABASE_URL")
    if re.match(r"\w+://[^/?#@:]*:[^@=]*[/?#][^=]*@", url):
        raise ImproperlyConfigured(
            "In the password of SAYSO_DATABASE_URL, write / as %2F, ? as %3F and # as %23."
        )
    given = environ.Env.db_url_config(url, engine="django.db.backends.postgresql")
    options = given.get("OPTIONS", {})
    # Without these, a dead peer is noticed after minutes.
    keepalives = {"keepalives_idle": 5, "keepalives_interval": 2, "tcp_user_timeout": 15_000}
    return {
        **given,
        "OPTIONS": {
            "connect_timeout": 5,
            # So that PostgreSQL keeps the plans of the small queries that make up an approval.
            "server_side_binding": True,
            "prepare_threshold": 2,
            "pool": {
                "min_size": 1,
                "max_size": 24,
                "timeout": 3,
                "max_idle": 60,
                "reconnect_timeout": 4,
            },
            **keepalives,
            **options,
        },
    }


def mail_server() -> dict[str, Any]:
    """Give Django's mail settings, for notices and password resets."""
    try:
        url, sender = mail_settings.server(), mail_settings.sender()
    except ValueError as error:
        raise ImproperlyConfigured(str(error)) from None
    return {
        "DEFAULT_FROM_EMAIL": str(sender),
        "EMAIL_HOST": url.host,
        "EMAIL_PORT": url.port,
        "EMAIL_HOST_USER": url.user,
        "EMAIL_HOST_PASSWORD": url.password,
        "EMAIL_USE_TLS": url.scheme == "smtp+starttls",
        "EMAIL_USE_SSL": url.scheme == "smtps",
    }


def chat_urls() -> dict[str, str]:
    """Give each chat address by its variable's suffix: a group's name, or nothing for all."""
    names = [name for name in os.environ if name.startswith(_CHAT) and text(name)]
    for name in names:
        _require_extra("chat", "apprise", name)
    return {name.removeprefix(_CHAT).lstrip("_").upper(): text(name) for name in names}


def identity_providers(issuer: str) -> list[dict[str, Any]]:
    """Give allauth's description of the OpenID Connect provider, if there is one."""
    if not issuer:
        return []
    if not issuer.lower().startswith(("https://", "http://")):
        raise ImproperlyConfigured("SAYSO_OIDC_ISSUER must look like https://login.example.com")
    if not text("SAYSO_OIDC_CLIENT_ID"):
        raise ImproperlyConfigured("SAYSO_OIDC_ISSUER needs SAYSO_OIDC_CLIENT_ID too.")
    scope = listed("SAYSO_OIDC_SCOPES") or ["openid", "profile", "email"]
    app = {
        "provider_id": "sso",
        "name": "single sign-on",
        "client_id": text("SAYSO_OIDC_CLIENT_ID"),
        "secret": text("SAYSO_OIDC_CLIENT_SECRET"),
        "settings": {"server_url": issuer, "scope": scope, "oauth_pkce_enabled": True},
    }
    return [app]


def _require_extra(extra: str, module: str, variable: str) -> None:
    if find_spec(module) is None:
        raise ImproperlyConfigured(f"{variable} needs Sayso installed with its [{extra}] extra.")
