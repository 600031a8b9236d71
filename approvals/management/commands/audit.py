from typing import Any

from django.core.management import CommandParser

from approvals.domain.values import dumps
from approvals.management.base import SaysoCommand
from approvals.models import AuditEvent
from approvals.queries.audit import verified_head


class Command(SaysoCommand):
    help = "Check the audit trail's hash chain, or write the trail as JSON Lines."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", choices=["verify", "export"])
        parser.add_argument(
            "--head",
            metavar="HASH",
            help="With verify: a head that it printed earlier, which must still be in the chain.",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        if options["action"] == "verify":
            count, head = verified_head(earlier_head=options["head"])
            self.stdout.write(f"The chain of {count} events is whole. Its head is {head}")
            return
        for event in AuditEvent.objects.iterator():
            self.stdout.write(dumps(event.written()))
