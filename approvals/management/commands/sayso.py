from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from approvals.db import postgres
from approvals.management.base import SaysoCommand, quiet_on_broken_pipe
from approvals.management.subcommands import (
    adduser,
    audit,
    changes,
    pause,
    prune,
    rules,
    token,
    transfer,
    unpause,
    worker,
)
from approvals.registry import offered

_SUBCOMMANDS: dict[str, type[SaysoCommand]] = {
    "worker": worker.Command,
    "token": token.Command,
    "rules": rules.Command,
    "pause": pause.Command,
    "unpause": unpause.Command,
    "changes": changes.Command,
    "audit": audit.Command,
    "prune": prune.Command,
    "transfer": transfer.Command,
    "adduser": adduser.Command,
    **{command.name: command for command in offered("command", "Command")},
}


class Command(BaseCommand):
    help = "Run Sayso's worker, or manage its tokens, rules and audit trail."

    def add_arguments(self, parser: CommandParser) -> None:
        names = parser.add_subparsers(dest="subcommand", required=True)
        for name, command in _SUBCOMMANDS.items():
            command().add_arguments(names.add_parser(name, help=command.help))

    def run_from_argv(self, argv: list[str]) -> None:
        with quiet_on_broken_pipe():
            super().run_from_argv(argv)

    def handle(self, *args: Any, **options: Any) -> None:
        command = _SUBCOMMANDS[options["subcommand"]]()
        if command.waits_for_database:
            postgres.wait_until_up(self.stderr.write)
        if command.needs_tables(options) and _is_behind():
            raise CommandError("Sayso's tables are not up to date. Run: manage.py migrate")
        command.execute(**options)


def _is_behind() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes("approvals")))
