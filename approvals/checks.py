"""System checks: what a project lacks, or has set in a way that Sayso does not support."""

from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from django.apps import apps
from django.conf import settings
from django.contrib.auth import get_user_model
from django.core import checks
from django.core.cache import caches
from django.core.cache.backends.dummy import DummyCache
from django.core.cache.backends.locmem import LocMemCache
from django.core.checks import CheckMessage, Error
from django.core.exceptions import ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS, connection, router
from django.template import engines
from django.template.backends.django import DjangoTemplates
from django.urls import NoReverseMatch, is_valid_path, reverse
from django.utils.module_loading import import_string

from approvals.conf import NAMES, conf

_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.staticfiles",
    "django_htmx",
    "ninja",
    "template_partials",
]
_POSTGRES_EXTRA = ["langgraph.checkpoint.postgres", "procrastinate"]
_MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
]
_CONTEXT_PROCESSORS = [
    "django.template.context_processors.request",
    "django.contrib.auth.context_processors.auth",
]


@checks.register("approvals")
def check_project(**_: Any) -> list[CheckMessage]:
    parts = (_apps, _middleware, _templates, _users, _database, _settings, _urls, _second_factors)
    return [message for part in parts for message in part()]


@checks.register("approvals", deploy=True)
def check_deployment(**_: Any) -> list[CheckMessage]:
    mode = connection.settings_dict["OPTIONS"].get("transaction_mode", "")
    if connection.vendor != "sqlite" or mode.upper() in ("IMMEDIATE", "EXCLUSIVE"):
        return []
    return [
        checks.Warning(
            "While Sayso's worker writes, your transactions can fail with 'database is locked'.",
            hint='Add "transaction_mode": "IMMEDIATE" to the OPTIONS of the database.',
            id="approvals.W004",
        )
    ]


def _apps() -> Iterator[CheckMessage]:
    for app in _APPS:
        if not apps.is_installed(app):
            yield Error(f'Sayso needs "{app}" in INSTALLED_APPS.', id="approvals.E001")


def _middleware() -> Iterator[CheckMessage]:
    installed = [each for each in map(import_string, settings.MIDDLEWARE) if isinstance(each, type)]
    for path in _MIDDLEWARE:
        if not any(issubclass(each, import_string(path)) for each in installed):
            yield Error(f'Sayso needs "{path}" in MIDDLEWARE.', id="approvals.E002")


def _templates() -> Iterator[CheckMessage]:
    found = [each.engine for each in engines.all() if isinstance(each, DjangoTemplates)]
    if not any("app_directories" in str(engine.loaders) for engine in found):
        words = "Sayso needs a DjangoTemplates engine in TEMPLATES, with APP_DIRS or its loader."
        yield Error(words, id="approvals.E003")
    for path in _CONTEXT_PROCESSORS:
        if found and path not in found[0].context_processors:
            yield Error(f'Sayso needs "{path}" in the context_processors.', id="approvals.E003")


def _users() -> Iterator[CheckMessage]:
    model = get_user_model()
    if not all(hasattr(model, name) for name in ("groups", "user_permissions", "is_superuser")):
        yield Error(
            f"Sayso decides by groups, and {model._meta.label} has none.",
            hint="Have it inherit from PermissionsMixin.",
            id="approvals.E004",
        )


def _database() -> Iterator[CheckMessage]:
    if connection.vendor not in ("sqlite", "postgresql"):
        words = f"Sayso runs on SQLite and PostgreSQL, not on {connection.display_name}."
        yield Error(words, id="approvals.E005")
    elif connection.vendor == "postgresql" and not all(map(find_spec, _POSTGRES_EXTRA)):
        yield Error("On PostgreSQL, install Sayso as sayso[postgres].", id="approvals.E005")
    models = list(apps.get_app_config("approvals").get_models())
    routed = {ask(model) for model in models for ask in (router.db_for_read, router.db_for_write)}
    if routed != {DEFAULT_DB_ALIAS}:
        words = "DATABASE_ROUTERS must send all reads and writes of `approvals` to `default`."
        yield Error(words, id="approvals.E006")


def _settings() -> Iterator[CheckMessage]:
    if not settings.USE_TZ:
        yield Error("Sayso's deadlines and audit trail need USE_TZ = True.", id="approvals.E007")
    if not isinstance(own := getattr(settings, "SAYSO", {}), dict):
        yield Error("The setting SAYSO must be a dict.", id="approvals.E008")
        return
    for name in own.keys() - set(NAMES):
        hint = f"It takes {', '.join(NAMES)}."
        yield Error(f"SAYSO has no setting {name!r}.", hint=hint, id="approvals.E008")
    try:
        conf.load()
    except ImproperlyConfigured as error:
        yield Error(str(error), id="approvals.E008")
        return
    if conf.CONFIG and not conf.CONFIG.exists():
        words = f'SAYSO["CONFIG"] is {conf.CONFIG}, which does not exist.'
        yield checks.Warning(words, id="approvals.W001")
    if (conf.sends_mail or conf.CHAT_URLS) and not (conf.PUBLIC_URL or conf.MANAGE_USERS):
        words = 'Set SAYSO["PUBLIC_URL"], or the links in notices will lead nowhere.'
        yield checks.Warning(words, id="approvals.W002")


def _second_factors() -> Iterator[CheckMessage]:
    """Without allauth, a rule with `confirm` is refused when it is saved, with the reason."""
    if not apps.is_installed("allauth.mfa"):
        return
    if isinstance(caches["default"], LocMemCache | DummyCache):
        yield checks.Warning(
            "allauth counts wrong codes in the default cache, which processes do not share.",
            hint="Use a database, Redis or Memcached backend in CACHES.",
            id="approvals.W005",
        )
    for name in ("MFA_TOTP_INSECURE_BYPASS_CODE", "MFA_WEBAUTHN_ALLOW_INSECURE_ORIGIN"):
        if getattr(settings, name, None):
            words = f"With {name}, a rule's confirm does not prove who approved."
            yield checks.Warning(words, id="approvals.W006")
    if _has_route("approvals:inbox") and not _has_route("mfa_index"):
        yield checks.Warning(
            "Nobody can set up the second factor that a rule's confirm asks for.",
            hint="Include allauth's URLs. Passkeys also need webauthn in MFA_SUPPORTED_TYPES.",
            id="approvals.W007",
        )


def _has_route(name: str) -> bool:
    try:
        return bool(reverse(name))
    except NoReverseMatch:
        return False


def _urls() -> Iterator[CheckMessage]:
    from approvals.web.pages import login_url  # It needs the models.

    if not _has_route("approvals:inbox"):
        hint = 'Add path("sayso/", include("approvals.urls")), with no namespace.'
        yield checks.Warning("Sayso's pages are in no URLconf.", hint=hint, id="approvals.W003")
        return
    try:
        url = urlsplit(login_url())
        is_found = bool(url.netloc or settings.FORCE_SCRIPT_NAME or is_valid_path(url.path))
    except NoReverseMatch:
        is_found = False
    if not is_found:
        words = "Sayso sends visitors to LOGIN_URL, and there is no page there."
        yield checks.Warning(words, id="approvals.W003")
