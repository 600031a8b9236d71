"""Django settings for Sayso as a server of its own. docs/operating.md lists the variables."""

import os
import secrets
from pathlib import Path

import environ
from django.core.exceptions import ImproperlyConfigured
from filelock import FileLock

from approvals import paths

env = environ.Env()


def _limit(name: str, default: int) -> int:
    text = env.str(name, default="").strip() or str(default)
    if not text.isdecimal() or int(text) < 1:
        raise ImproperlyConfigured(f"{name} must be a whole number above 0, not {text!r}.")
    return int(text)


def _data_dir() -> Path:
    folder = Path(env.str("SAYSO_DATA_DIR", default="") or ".sayso").expanduser().resolve()
    if not folder.is_dir():
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n")
    return folder


def _stored_secret(path: Path) -> str:
    with FileLock(path.with_suffix(".lock")):
        if not path.exists() or not path.read_text():
            path.touch(mode=0o600)
            path.write_text(secrets.token_urlsafe(50))
        return path.read_text()


def _database_file() -> str:
    url: str = env.str("SAYSO_DATABASE_URL", default="")
    if url and not url.startswith("sqlite:///"):
        raise ImproperlyConfigured("SAYSO_DATABASE_URL must start with sqlite:/// in this version.")
    return url.removeprefix("sqlite:///") or str(SAYSO_DATA_DIR / "sayso.sqlite3")


SAYSO_DATA_DIR = _data_dir()
# Hosted agents find the folder here, whatever the working directory becomes.
os.environ["SAYSO_DATA_DIR"] = str(SAYSO_DATA_DIR)

SAYSO_MAX_STEPS = _limit("SAYSO_MAX_STEPS", 2_000)
SAYSO_MAX_REVIEWS = _limit("SAYSO_MAX_REVIEWS", 500)
SAYSO_MAX_SECONDS = _limit("SAYSO_MAX_SECONDS", 900)
SAYSO_MAX_PARALLEL_RUNS = _limit("SAYSO_MAX_PARALLEL_RUNS", 50)
SAYSO_MAX_BODY_BYTES = _limit("SAYSO_MAX_BODY_BYTES", 2 * 1024 * 1024)
SAYSO_MAX_REQUESTS_PER_MINUTE = _limit("SAYSO_MAX_REQUESTS_PER_MINUTE", 30_000)

SECRET_KEY = env.str("SAYSO_SECRET_KEY", default="") or _stored_secret(SAYSO_DATA_DIR / "secret")
DEBUG = False
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
ALLOWED_HOSTS += [host.strip() for host in env.list("SAYSO_ALLOWED_HOSTS", default=[])]

INSTALLED_APPS = [
    "approvals",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "django_htmx",
    "template_partials",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
]
ROOT_URLCONF = "approvals.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [paths.TEMPLATES],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
            ],
            "libraries": {"approvals": "approvals.web.tags"},
        },
    }
]

DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": _database_file(),
        "OPTIONS": {
            # Every transaction takes the write lock at once, which is SQLite's row lock.
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
            # FULL, so that an acknowledged decision survives a power cut too.
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
        },
    }
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
CHANNEL_LAYERS = {"default": {"BACKEND": "channels.layers.InMemoryChannelLayer"}}
DATA_UPLOAD_MAX_MEMORY_SIZE = SAYSO_MAX_BODY_BYTES

AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"}
]
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_SESSION_REMEMBER = True
LOGIN_URL = "account_login"
LOGOUT_REDIRECT_URL = "account_login"
LOGIN_REDIRECT_URL = "approvals:inbox"

# Cookies ignore the port, so Django's usual names would clash with other apps on localhost.
SESSION_COOKIE_NAME = "sayso_session"
CSRF_COOKIE_NAME = "sayso_csrf"
CSRF_FAILURE_VIEW = "approvals.web.errors.csrf_failure"
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'none'"],
        "script-src": ["'self'"],
        "style-src": ["'self'"],
        "img-src": ["'self'"],
        "connect-src": ["'self'"],
        "form-action": ["'self'"],
        "base-uri": ["'none'"],
        "frame-ancestors": ["'none'"],
    }
}

STATIC_URL = "/static/"
STATICFILES_DIRS = [paths.STATIC]

USE_TZ = True
TIME_ZONE = "UTC"

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django": {"handlers": [], "level": "ERROR"}},
}
