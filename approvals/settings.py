"""Django settings for Sayso as a server of its own. docs/operating.md lists the variables."""

import os
from urllib.parse import urlsplit

from approvals import environment as env
from approvals import paths

SAYSO_DATA_DIR = env.data_dir()
# Hosted agents find the folder here, whatever the working directory becomes.
os.environ["SAYSO_DATA_DIR"] = str(SAYSO_DATA_DIR)

SAYSO_MAX_STEPS = env.limit("SAYSO_MAX_STEPS", 2_000)
SAYSO_MAX_REVIEWS = env.limit("SAYSO_MAX_REVIEWS", 500)
SAYSO_MAX_SECONDS = env.limit("SAYSO_MAX_SECONDS", 900)
SAYSO_MAX_PARALLEL_RUNS = env.limit("SAYSO_MAX_PARALLEL_RUNS", 100)
SAYSO_MAX_BODY_BYTES = env.limit("SAYSO_MAX_BODY_BYTES", 2 * 1024 * 1024)
SAYSO_MAX_REQUESTS_PER_MINUTE = env.limit("SAYSO_MAX_REQUESTS_PER_MINUTE", 30_000)

SAYSO_PUBLIC_URL = env.public_url()
SAYSO_CHAT_URLS = env.chat_urls()
SAYSO_NOTICE_SECONDS = env.limit("SAYSO_NOTICE_SECONDS", 300)
SAYSO_WEBHOOK_NETWORKS = env.networks("SAYSO_WEBHOOK_NETWORKS")
SAYSO_METRICS_TOKEN = env.text("SAYSO_METRICS_TOKEN")
SAYSO_OIDC_GROUPS_CLAIM = env.text("SAYSO_OIDC_GROUPS_CLAIM", "groups")
SAYSO_OIDC_ADMIN_GROUP = env.text("SAYSO_OIDC_ADMIN_GROUP")

SECRET_KEY = env.text("SAYSO_SECRET_KEY") or env.stored_secret(SAYSO_DATA_DIR / "secret")
DEBUG = False
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *env.listed("SAYSO_ALLOWED_HOSTS")]

if SAYSO_PUBLIC_URL:
    ALLOWED_HOSTS.append(urlsplit(SAYSO_PUBLIC_URL).hostname or "")
    CSRF_TRUSTED_ORIGINS = [SAYSO_PUBLIC_URL]
if SAYSO_PUBLIC_URL.startswith("https:"):
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_HSTS_SECONDS = 365 * 86_400
    SECURE_HSTS_INCLUDE_SUBDOMAINS = True
    # Joining the browsers' preload list is for the domain's owner to decide.
    SILENCED_SYSTEM_CHECKS = ["security.W021"]
    # Sign-in is throttled by address, and every request comes from the proxy's.
    ALLAUTH_TRUSTED_PROXY_COUNT = 1

INSTALLED_APPS = [
    "approvals",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "django_htmx",
    "ninja",
    "template_partials",
]
MIDDLEWARE = [
    "approvals.monitoring.answer_probes",
    "django.middleware.security.SecurityMiddleware",
    "django.middleware.common.CommonMiddleware",
    "approvals.api.shortcut.straight_to_the_api",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "approvals.web.readers.as_the_reader_reads",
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

DATABASES = {"default": env.database(SAYSO_DATA_DIR)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
CACHES = {
    # Shared by every process, so that guessing passwords is throttled across them.
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "sayso_cache",
    },
    "local": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"},
}
DATA_UPLOAD_MAX_MEMORY_SIZE = SAYSO_MAX_BODY_BYTES

AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"}
]
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_ADAPTER = "approvals.web.signing_in.Accounts"
ACCOUNT_FORMS = {"reset_password": "approvals.web.signing_in.ResetForm"}
ACCOUNT_EMAIL_SUBJECT_PREFIX = "Sayso: "
ACCOUNT_EMAIL_UNKNOWN_ACCOUNTS = False
ACCOUNT_UNIQUE_EMAIL = False
MFA_TOTP_ISSUER = "Sayso"
MFA_TOTP_TOLERANCE = 1
# Admins set email addresses, and people cannot, so there is nothing to verify.
MFA_ALLOW_UNVERIFIED_EMAIL = True
SOCIALACCOUNT_ADAPTER = "approvals.web.signing_in.SingleSignOn"
SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": env.identity_providers()}}
# A link and not a form, whose redirect to the provider the content security policy would stop.
SOCIALACCOUNT_LOGIN_ON_GET = True
if SOCIALACCOUNT_PROVIDERS["openid_connect"]["APPS"]:
    INSTALLED_APPS.append("allauth.socialaccount.providers.openid_connect")
    # Groups are read at sign-in, so this is how long someone who has left can keep theirs.
    SESSION_COOKIE_AGE = 12 * 3_600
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
        "img-src": ["'self'", "data:"],
        "frame-src": ["'self'"],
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
LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("es", "Español")]

globals().update(env.mail_server())
EMAIL_TIMEOUT = 30
DEFAULT_FROM_EMAIL = env.text("SAYSO_MAIL_FROM", "Sayso <sayso@localhost>")

_FORMATS = ("json", "plain") if SAYSO_PUBLIC_URL else ("plain", "json")
_FORMAT = env.choice("SAYSO_LOG_FORMAT", *_FORMATS)
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"},
        "json": {"()": "approvals.logs.JsonFormatter"},
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": _FORMAT}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "approvals": {"level": "INFO" if _FORMAT == "json" else "WARNING"},
    },
}
