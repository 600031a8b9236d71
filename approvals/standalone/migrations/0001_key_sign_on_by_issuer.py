import hashlib
import json
from typing import Any

from django.conf import settings
from django.db import migrations


def _accounts(apps: Any, schema_editor: Any) -> Any:
    accounts = apps.get_model("socialaccount", "SocialAccount").objects
    return accounts.using(schema_editor.connection.alias).filter(provider="sso")


def key_by_issuer(apps: Any, schema_editor: Any) -> None:
    """Tie each account to the issuer of its last sign-in. With none known, it matches nobody."""
    accounts = _accounts(apps, schema_editor)
    for account in list(accounts):
        issuer = account.extra_data.get("id_token", {}).get("iss")
        if issuer := issuer or getattr(settings, "SAYSO_OIDC_ISSUER", ""):
            key = json.dumps([issuer.rstrip("/"), account.uid])
            accounts.filter(pk=account.pk).update(uid=hashlib.sha256(key.encode()).hexdigest())


def key_by_subject(apps: Any, schema_editor: Any) -> None:
    """Where two issuers have used one subject, the older account gets it."""
    accounts = _accounts(apps, schema_editor)
    for account in list(accounts.order_by("pk")):
        claims = account.extra_data.get("userinfo") or account.extra_data.get("id_token", {})
        if "sub" in claims and not accounts.filter(uid=claims["sub"]).exists():
            accounts.filter(pk=account.pk).update(uid=claims["sub"])


class Migration(migrations.Migration):
    dependencies = [
        ("socialaccount", "0006_alter_socialaccount_extra_data"),
    ]

    operations = [migrations.RunPython(key_by_issuer, key_by_subject)]
