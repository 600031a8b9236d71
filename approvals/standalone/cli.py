"""The `sayso` command: Django's management commands, with Sayso's settings."""

import atexit
import gc
import io
import os
import sys
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import BaseCommand, ManagementUtility, get_commands
from django.db import DatabaseError

from approvals.conf import conf
from approvals.management.base import quiet_on_broken_pipe, without_garbage_collection
from approvals.registry import offered

USAGE = """\
usage: sayso COMMAND [options]

Puts a person between an AI agent and anything irreversible.

  demo      Try the bundled agents, with sample data
  serve     Serve the dashboard, the API and your agents
  worker    Run agents, beside other servers (PostgreSQL only)
  adduser   Create a user
  token     Print a new API token for a user or an agent
  rules     Import or export the rules
  pause     Keep an agent, or all, from starting anything irreversible
  unpause   Let them go on
  changes   List or decide the changes that wait for a second admin
  audit     Verify or export the audit trail, or print the key that signs it
{features}
  backup    Copy the data, while the server runs
  transfer  Move the data from SQLite to PostgreSQL
  prune     Delete the checkpoints of runs that ended long ago
  migrate   Create or upgrade the tables

`sayso COMMAND --help` says more. Django's own commands, such as changepassword, work too."""

_KEPT_IN_THE_DEMO = (
    "SAYSO_CORS_ORIGINS",
    "SAYSO_DATA_DIR",
    "SAYSO_LOG_FORMAT",
    "SAYSO_MAX_",
    "SAYSO_METRICS_TOKEN",
    "SAYSO_MODEL",
    "SAYSO_NOTICE_SECONDS",
    "SAYSO_SIGN_SECONDS",
    "SAYSO_WEBHOOK_NETWORKS",
)
"""How the names begin of the settings that lead to no real data, key, person or money."""

_NOT_THEIR_PROJECT = """\
sayso: DJANGO_SETTINGS_MODULE is {settings}, but this command uses Sayso's own settings and data.
To use Sayso in that project, add "approvals" to its INSTALLED_APPS and run: manage.py sayso"""


class Program(ManagementUtility):
    """Has each feature's command too, which Django would look for only in an app."""

    def fetch_command(self, subcommand: str) -> BaseCommand:
        from approvals.standalone.management.base import StandaloneCommand  # It needs the models.

        commands: dict[str, Any] = get_commands()
        if subcommand not in commands:  # Only then, so that no other waits for their imports.
            for command in offered("command", "Command"):
                commands[command.name] = type("Command", (StandaloneCommand, command), {})()
        return super().fetch_command(subcommand)


@quiet_on_broken_pipe()
def main() -> None:
    # By default Python looks for cycles after every 700 objects, which costs a fifth of the time.
    # Older objects are searched after fewer such looks, or a long export's rows would pile up.
    gc.set_threshold(50_000, 2, 2)
    atexit.register(gc.freeze)  # Or Python's last look would take a quarter of a short command.
    arguments = sys.argv[1:]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Exports are files, whatever the locale.
    if arguments in ([], ["help"], ["-h"], ["--help"]):
        return print(_usage())
    if arguments == ["--version"]:
        return print(version("sayso"))
    if arguments[0] == "receipt":
        settings.configure()  # Sayso's own settings would make a data folder.
        receipt = import_module("approvals.features.receipts.command")
        receipt.Command().run_from_argv(["sayso", *arguments])
        return None
    if (theirs := os.environ.get("DJANGO_SETTINGS_MODULE")) and not theirs.startswith("approvals."):
        print(_NOT_THEIR_PROJECT.format(settings=theirs), file=sys.stderr)
    os.environ["DJANGO_SETTINGS_MODULE"] = "approvals.settings"
    if arguments[0] == "demo":
        _point_at_demo()
    try:
        # Loaded here, because Django would hide a bad setting behind "Unknown command".
        with without_garbage_collection():
            conf.load()
            django.setup()
    except (ImproperlyConfigured, OSError) as error:
        sys.exit(f"sayso: {error}")
    try:
        return Program(["sayso", *arguments]).execute()
    except DatabaseError as error:
        sys.exit(f"sayso: The database cannot be used: {error}")


def _usage() -> str:
    # Just enough to import the commands. Sayso's own settings would make a data folder.
    apps = ["approvals", "django.contrib.auth", "django.contrib.contenttypes"]
    settings.configure(INSTALLED_APPS=apps)
    django.setup()
    commands = offered("command", "Command")
    lines = [f"  {each.name:<9} {each.summary or each.help}" for each in commands]
    return USAGE.format(features="\n".join(lines))


def _point_at_demo() -> None:
    """The demo lets anyone in as an admin, so it must never open real data or move real money."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "approvals.standalone.demo.settings"
    os.environ["SAYSO_DATA_DIR"] = str(Path(os.environ.get("SAYSO_DATA_DIR") or ".sayso", "demo"))
    for name in list(os.environ):
        if name.startswith(("SAYSO_", "STRIPE_")) and not name.startswith(_KEPT_IN_THE_DEMO):
            del os.environ[name]
