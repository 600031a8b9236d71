import sqlite3
from typing import Any

from django.core.management import CommandError, CommandParser
from django.db import Error

from approvals.audit import keys, verification
from approvals.conf import conf
from approvals.db.transfer import marker
from approvals.domain.errors import Refusal
from approvals.management.base import SaysoCommand
from approvals.standalone import environment
from approvals.standalone.management.base import StandaloneCommand
from approvals.standalone.transfer import source, target

_FAILED = """\
{error}
The transfer did not finish. The SQLite installation is as it was: serve it, or run this again."""
_DONE = """\
Everything is copied and checked. The audit trail has {events:,} events, and its head is {head}.

1. Set SAYSO_DATABASE_URL to that URL, for every server, worker and command.
2. On every other machine, set SAYSO_SECRET_KEY to {secret},
   and SAYSO_SIGNING_KEY to {key}.

Sayso now refuses to serve {folder} from SQLite, where its runs could act a second time."""


# Not a StandaloneCommand, which would upgrade the source, even under a running server.
class Command(SaysoCommand):
    help = "Copy this SQLite installation into an empty PostgreSQL database. Stop the server first."
    suppressed_base_arguments = StandaloneCommand.suppressed_base_arguments

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("url", metavar="URL", help="postgres://USER:PASSWORD@HOST/DATABASE")

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            events, head = self._transfer(options["url"])
        except (Error, OSError, sqlite3.Error) as error:
            raise CommandError(_FAILED.format(error=error)) from None
        secret = f"the contents of {conf.DATA_DIR / 'secret'}"
        secret = "the value that it has here" if environment.text("SAYSO_SECRET_KEY") else secret
        key = (
            "the same key as here" if conf.SIGNING_KEY else f"a copy of {conf.DATA_DIR / keys.FILE}"
        )
        told = {"secret": secret, "key": key, "folder": conf.DATA_DIR}
        self._report(_DONE.format(events=events, head=head, **told))

    def _transfer(self, url: str) -> tuple[int, str]:
        with source.frozen(), target.connected(url) as database:
            from approvals.db.transfer import graph_data  # Needs the extra.

            self._report("Checking the audit trail.")
            chain = verification.verify()
            target.claim(database)
            try:
                self._report("Making the tables.")
                target.prepare()
                self._report("Copying rows.")
                tables = [*source.tables(database), *graph_data.tables(conf.DATA_DIR)]
                target.fill(database, tables, chain.head, self._report)
            except Refusal as refusal:
                raise CommandError(_FAILED.format(error=refusal)) from None
            marker.mark_moved()
            if unknown := source.unknown_tables():
                self._report(f"Not copied, as Sayso does not know them: {', '.join(unknown)}.")
        return chain.count, chain.head

    def _report(self, line: str) -> None:
        self.stdout.write(line)
        self.stdout.flush()
