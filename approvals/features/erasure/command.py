from typing import Any

from django.core.management import CommandError, CommandParser

from approvals.accounts.actors import OPERATOR
from approvals.domain.errors import Invalid
from approvals.features.erasure.listing import Line, left_alone, lines_for
from approvals.features.erasure.redacting import erase
from approvals.features.erasure.searching import find
from approvals.management.base import SaysoCommand

_WARNING = """\
Nothing has been changed. To erase it, run this again with --yes. That cannot be undone: files
that hold the text are deleted whole, and these runs cannot be continued, retried or forked."""


class Command(SaysoCommand):
    name = "erase"
    summary = "Find a customer's name or address, and remove it"
    help = "List what holds a text, such as a customer's name, in any letter case. Then erase it."
    needs_data = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("text", metavar="TEXT")
        parser.add_argument("--yes", action="store_true", help="Erase it, for good.")

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            found = find(actor=OPERATOR, text=options["text"])
        except Invalid as invalid:
            raise CommandError(invalid.problems[0].message) from None
        event = erase(actor=OPERATOR, found=found) if options["yes"] else None
        counts = [Line(f"{label}: {count}") for label, count in found.counts().items()]
        self._list("Erased from" if event else "It would be erased from", counts)
        self._list("Those belong to", lines_for(found.topics))
        for reason, lines in left_alone(found).items():
            self._list(f"Left alone. {reason}", lines)
        if event:
            self.stdout.write(f"Audit event {event} records the erasure, without the text.")
        else:
            self.stdout.write(_WARNING if found else "Nothing that can be erased holds this text.")

    def _list(self, heading: str, lines: list[Line]) -> None:
        if lines:
            said = (f"  {each.words}  {each.url}".rstrip() for each in lines)
            self.stdout.write("\n".join([f"{heading}:", *said, "", ""]))
