from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from approvals.management.subcommands import (
    adduser,
    audit,
    changes,
    erase,
    pause,
    prune,
    receipt,
    rules,
    token,
    unpause,
    worker,
)

_SUBCOMMANDS = {
    "worker": worker.Command,
    "token": token.Command,
    "rules": rules.Command,
    "pause": pause.Command,
    "unpause": unpause.Command,
    "changes": changes.Command,
    "audit": audit.Command,
    "receipt": receipt.Command,
    "erase": erase.Command,
    "prune": prune.Command,
    "adduser": adduser.Command,
}


class Command(BaseCommand):
    help = "Run Sayso's worker, or manage its tokens, rules and audit trail."

    def add_arguments(self, parser: CommandParser) -> None:
        names = parser.add_subparsers(dest="subcommand", required=True)
        for name, command in _SUBCOMMANDS.items():
            command().add_arguments(names.add_parser(name, help=command.help))

    def handle(self, *args: Any, **options: Any) -> None:
        if options["subcommand"] != "receipt" and _is_behind():
            raise CommandError("Sayso's tables are not up to date. Run: manage.py migrate")
        _SUBCOMMANDS[options["subcommand"]]().execute(**options)


def _is_behind() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes("approvals")))
