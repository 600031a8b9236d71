from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from approvals.domain.errors import Invalid, Refusal
from approvals.domain.rules.file import read_rules, write_rules
from approvals.domain.text_files import read_text
from approvals.management.base import SaysoCommand
from approvals.queries.actors import OPERATOR
from approvals.queries.rule_checks import warnings_about
from approvals.queries.rules import current_rules
from approvals.services.rules import replace_rules


class Command(SaysoCommand):
    help = "Replace the whole rule set with a file's, or print it."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("import", help="All or nothing.").add_argument("file", type=Path)
        actions.add_parser("export", help="Print the rules as a file that import takes.")

    def handle(self, *args: Any, **options: Any) -> None:
        if options["action"] == "export":
            return self.stdout.write(write_rules(current_rules()), ending="")
        text = read_text(path := options["file"])
        try:
            replace_rules(actor=OPERATOR, rules=(rules := read_rules(text)))
        except Invalid as invalid:
            advice = "For a step that is made at run time, add `dynamic: true`."
            lines = [f"Nothing was imported from {path}.", *map(str, invalid.problems), advice]
            raise CommandError("\n".join(lines)) from None
        except Refusal as refusal:
            raise CommandError(f"Nothing was imported from {path}.\n{refusal}") from None
        for rule in rules:
            for warning in warnings_about(rule):
                self.stderr.write(f"Warning: {rule.name}: {warning}", style_func=str)
        return self.stdout.write(f"Imported {len(rules)} rule{'s' * (len(rules) != 1)}.")
