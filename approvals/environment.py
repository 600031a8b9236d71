"""Reading Sayso's environment variables, and saying what is wrong with one."""

import os
import secrets
from importlib.util import find_spec
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured
from filelock import FileLock

_SMTP_PORTS = {"smtp": 25, "smtp+starttls": 587, "smtps": 465}
_CHAT = "SAYSO_CHAT_URL"


def text(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def listed(name: str) -> list[str]:
    return text(name).replace(",", " ").split()


def limit(name: str, default: int) -> int:
    given = text(name, str(default))
    if not given.isdecimal() or int(given) < 1:
        raise ImproperlyConfigured(f"{name} must be a whole number above 0, not {given!r}.")
    return int(given)


def choice(name: str, *options: str) -> str:
    """The first option is the default."""
    if (given := text(name, options[0]).lower()) not in options:
        raise ImproperlyConfigured(f"{name} must be {' or '.join(options)}, not {given!r}.")
    return given


def networks(name: str) -> list[IPv4Network | IPv6Network]:
    try:
        return [ip_network(each, strict=False) for each in listed(name)]
    except ValueError as error:
        raise ImproperlyConfigured(f"{name} must list networks like 10.0.0.0/8: {error}") from None


def data_dir() -> Path:
    folder = Path(text("SAYSO_DATA_DIR", ".sayso")).expanduser().resolve()
    if not folder.is_dir():
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n")
    return folder


def stored_secret(path: Path) -> str:
    with FileLock(path.with_suffix(".lock")):
        if not path.exists() or not path.read_text():
            path.touch(mode=0o600)
            path.write_text(secrets.token_urlsafe(50))
        return path.read_text()


def public_url() -> str:
    """Give the origin at which people reach Sayso, or nothing if it is not set."""
    if not (given := text("SAYSO_PUBLIC_URL").rstrip("/").lower()):
        return ""
    url = urlsplit(given)
    if url.scheme not in ("http", "https") or given != f"{url.scheme}://{url.netloc}":
        raise ImproperlyConfigured("SAYSO_PUBLIC_URL must look like https://sayso.example.com")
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
    _require_extra("postgres", "psycopg", "SAYSO_DATABASE_URL")
    given = environ.Env.db_url_config(url, engine="django.db.backends.postgresql")
    options = given.get("OPTIONS", {})
    # A frozen process must not keep the write lock. Compiling or sharing out a small read slows it.
    server = "-c idle_in_transaction_session_timeout=8s -c jit=off"
    server += f" -c max_parallel_workers_per_gather=0 {options.get('options', '')}"
    # Without these, a dead peer is noticed after minutes.
    keepalives = {"keepalives_idle": 5, "keepalives_interval": 2, "tcp_user_timeout": 15_000}
    return {
        **given,
        "CONN_MAX_AGE": None,
        "CONN_HEALTH_CHECKS": True,
        "OPTIONS": {
            "connect_timeout": 5,
            "prepare_threshold": 0,  # Only the cursors of statements.py act on it.
            **keepalives,
            **options,
            "options": server,
        },
    }


def mail_server() -> dict[str, Any]:
    """Give Django's EMAIL_ settings, for notices and password resets."""
    try:
        url = urlsplit(text("SAYSO_SMTP_URL", "smtp://"))
        port = url.port or _SMTP_PORTS[url.scheme]
    except (KeyError, ValueError):
        raise ImproperlyConfigured(
            "SAYSO_SMTP_URL must start with smtp://, smtp+starttls:// or smtps://"
        ) from None
    return {
        "EMAIL_HOST": url.hostname or "",
        "EMAIL_PORT": port,
        "EMAIL_HOST_USER": unquote(url.username or ""),
        "EMAIL_HOST_PASSWORD": unquote(url.password or ""),
        "EMAIL_USE_TLS": url.scheme == "smtp+starttls",
        "EMAIL_USE_SSL": url.scheme == "smtps",
    }


def chat_urls() -> dict[str, str]:
    """Give each chat address by its variable's suffix: a group's name, or nothing for all."""
    names = [name for name in os.environ if name.startswith(_CHAT) and text(name)]
    for name in names:
        _require_extra("chat", "apprise", name)
    return {name.removeprefix(_CHAT).lstrip("_").upper(): text(name) for name in names}


def identity_providers() -> list[dict[str, Any]]:
    """Give allauth's description of the OpenID Connect provider, if there is one."""
    if not (issuer := text("SAYSO_OIDC_ISSUER")):
        return []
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
