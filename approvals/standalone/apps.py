from importlib import import_module
from typing import Any

from django.apps import AppConfig
from django.db.backends.signals import connection_created

from approvals.db import postgres


class StandaloneConfig(AppConfig):
    name = "approvals.standalone"
    label = "sayso_standalone"

    def ready(self) -> None:
        import_module("approvals.standalone.factors")  # For its receivers.
        if postgres.is_used():
            connection_created.connect(_configure)


def _configure(connection: Any, **_: object) -> None:
    postgres.configure_session(connection)
