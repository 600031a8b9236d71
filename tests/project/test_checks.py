import pytest
from django.core import checks

LOCAL_MEMORY = "django.core.cache.backends.locmem.LocMemCache"


def found():
    return {each.id for each in checks.run_checks(tags=["approvals"])}


class Replica:
    def db_for_read(self, model, **hints):
        return "replica"


def test_the_standalone_server_passes():
    assert found() == set()


@pytest.mark.parametrize(
    ("name", "value", "check"),
    [
        ("INSTALLED_APPS", lambda old: [app for app in old if app != "ninja"], "E001"),
        ("MIDDLEWARE", lambda old: [each for each in old if "Session" not in each], "E002"),
        ("TEMPLATES", lambda old: [{**old[0], "OPTIONS": {}}], "E003"),
        ("TEMPLATES", lambda old: [], "E003"),
        ("DATABASE_ROUTERS", lambda old: [Replica()], "E006"),
        ("USE_TZ", lambda old: False, "E007"),
        ("SAYSO", lambda old: {"CONFG": ""}, "E008"),
        ("SAYSO", lambda old: {"MAX_STEPS": 0}, "E008"),
        ("SAYSO", lambda old: {"PUBLIC_URL": "example.com"}, "E008"),
        ("SAYSO", lambda old: {"CONFIG": "missing.json"}, "W001"),
        ("SAYSO", lambda old: {"CHAT_URLS": {"": "json://localhost"}}, "W002"),
        ("ROOT_URLCONF", lambda old: "django.contrib.auth.urls", "W003"),
        ("LOGIN_URL", lambda old: "/nowhere/", "W003"),
        ("CACHES", lambda old: {"default": {"BACKEND": LOCAL_MEMORY}}, "W005"),
        ("MFA_TOTP_INSECURE_BYPASS_CODE", lambda old: "000000", "W006"),
    ],
)
def test_what_is_missing_is_named(settings, name, value, check):
    setattr(settings, name, value(getattr(settings, name, None)))
    assert found() == {f"approvals.{check}"}
