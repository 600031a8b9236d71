from pathlib import Path
from typing import Any

from django.apps import AppConfig
from django.conf import settings
from django.template import engines

from approvals.conf import ASSETS


class ApprovalsConfig(AppConfig):
    name = "approvals"
    verbose_name = "Sayso"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from approvals import checks  # noqa: F401
        from approvals.accounts import sessions  # noqa: F401

        if Path(self.path).resolve() != ASSETS:
            _find_assets_in_checkout()


def _find_assets_in_checkout() -> None:
    """Django looks inside the app, where only a wheel has them."""
    settings.STATICFILES_DIRS = [*settings.STATICFILES_DIRS, ASSETS / "static"]
    backends: list[dict[str, Any]] = settings.TEMPLATES
    for backend in backends:
        if not backend["BACKEND"].endswith("Jinja2"):
            backend["DIRS"] = [*backend.get("DIRS", ()), ASSETS / "templates"]
    vars(engines).pop("templates", None)  # Another app may have had it read the settings already.
