"""Django settings for Sayso as a server of its own. docs/operating.md lists the variables."""

from urllib.parse import urlsplit

from approvals.conf import ASSETS, PACKAGE
from approvals.conf import LANGUAGES as LANGUAGES
from approvals.standalone import environment as env

SAYSO_DATA_DIR = env.data_dir()
SAYSO_PUBLIC_URL = env.public_url()
# The app reads its other settings from the environment by itself.
SAYSO = {
    "DATA_DIR": SAYSO_DATA_DIR,
    "PUBLIC_URL": SAYSO_PUBLIC_URL,
    "CHAT_URLS": env.chat_urls(),
    "MANAGE_USERS": True,
}
# allauth adds the discovery path, and a doubled slash is not found.
SAYSO_OIDC_ISSUER = env.text("SAYSO_OIDC_ISSUER").rstrip("/")
SAYSO_OIDC_GROUPS = env.choice("SAYSO_OIDC_GROUPS", "provider", "manual")
SAYSO_OIDC_GROUPS_CLAIM = env.text("SAYSO_OIDC_GROUPS_CLAIM", "groups")
SAYSO_OIDC_ADMIN_GROUP = env.text("SAYSO_OIDC_ADMIN_GROUP")
SAYSO_OIDC_AUDITOR_GROUP = env.text("SAYSO_OIDC_AUDITOR_GROUP")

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
    "approvals.standalone",
    "approvals",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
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
    "approvals.standalone.middleware.probe_middleware",
    "django.middleware.security.SecurityMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "approvals.standalone.middleware.page_middleware",
]
if CORS_ALLOWED_ORIGINS := env.cors_origins():
    MIDDLEWARE.insert(2, "corsheaders.middleware.CorsMiddleware")
    CORS_URLS_REGEX = "^/langgraph/"
    # No cookie is sent, so any header may be, but browsers want this one named.
    CORS_ALLOW_HEADERS = ["*", "authorization"]
    CORS_EXPOSE_HEADERS = ["content-location", "location", "retry-after", "x-pagination-next"]
ROOT_URLCONF = "approvals.standalone.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates" / "standalone"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
            ],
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
        # So a cull takes only what has expired, and never a used code or a count of guesses.
        "OPTIONS": {"CULL_FREQUENCY": 10**12},
    },
}
# The server has refused a larger body than SAYSO_MAX_BODY_BYTES.
DATA_UPLOAD_MAX_MEMORY_SIZE = None

AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"}
]
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_ADAPTER = "approvals.standalone.sign_in.Accounts"
ACCOUNT_FORMS = {"reset_password": "approvals.standalone.sign_in.ResetForm"}
ACCOUNT_EMAIL_SUBJECT_PREFIX = "Sayso: "
ACCOUNT_EMAIL_UNKNOWN_ACCOUNTS = False
ACCOUNT_UNIQUE_EMAIL = False
MFA_SUPPORTED_TYPES = ["totp", "webauthn", "recovery_codes"]
MFA_PASSKEY_LOGIN_ENABLED = True
MFA_ADAPTER = "approvals.standalone.factors.Factors"
MFA_FORMS = {"add_webauthn": "approvals.standalone.factors.PasskeyForm"}
MFA_TOTP_ISSUER = "Sayso"
MFA_TOTP_TOLERANCE = 1
# Admins set email addresses, and people cannot, so there is nothing to verify.
MFA_ALLOW_UNVERIFIED_EMAIL = True
SOCIALACCOUNT_ADAPTER = "approvals.standalone.sign_in.SingleSignOn"
SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": env.identity_providers(SAYSO_OIDC_ISSUER)}}
# A link and not a form, whose redirect to the provider the content security policy would stop.
SOCIALACCOUNT_LOGIN_ON_GET = True
if SOCIALACCOUNT_PROVIDERS["openid_connect"]["APPS"]:
    INSTALLED_APPS.append("allauth.socialaccount.providers.openid_connect")
    MIDDLEWARE.append("approvals.standalone.sign_in.ProviderErrorMiddleware")
    # Groups are read at sign-in, so this is how long someone who has left can keep theirs.
    SESSION_COOKIE_AGE = 12 * 3_600
LOGIN_URL = "account_login"
LOGOUT_REDIRECT_URL = "account_login"
LOGIN_REDIRECT_URL = "approvals:inbox"

# Cookies ignore the port, so Django's usual names would clash with other apps on localhost.
SESSION_COOKIE_NAME = "sayso_session"
CSRF_COOKIE_NAME = "sayso_csrf"
CSRF_FAILURE_VIEW = "approvals.web.errors.csrf_failure"

STATIC_URL = "/static/"

USE_TZ = True
TIME_ZONE = "UTC"
LANGUAGE_CODE = "en"
# Where `makemessages` puts the words of the templates and the client, which lie outside the app.
LOCALE_PATHS = [PACKAGE / "locale"]

globals().update(env.mail_server())
EMAIL_TIMEOUT = 30

_FORMATS = ("json", "plain") if SAYSO_PUBLIC_URL else ("plain", "json")
_FORMAT = env.choice("SAYSO_LOG_FORMAT", *_FORMATS)
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"},
        "json": {"()": "approvals.standalone.logs.JsonFormatter"},
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": _FORMAT}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "cel": {"level": "ERROR"},  # A condition that cannot be checked says so on its request.
        "approvals": {"level": "INFO" if _FORMAT == "json" else "WARNING"},
    },
}
