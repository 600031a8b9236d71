from collections.abc import Sized
from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from approvals.accounts.actors import OPERATOR
from approvals.domain.errors import Invalid, Refusal
from approvals.domain.text_files import read_text
from approvals.management.base import SaysoCommand
from approvals.policy.file import RuleFile, read_file, write_rules
from approvals.reviews.agents.steps import current_descriptions
from approvals.reviews.rules.checks import RuleChecker, rules_changed_by, warnings_about_step
from approvals.reviews.rules.descriptions import check_steps
from approvals.reviews.rules.impact import impact_of
from approvals.reviews.rules.queries import current_rules
from approvals.reviews.rules.services import check_rules, replace_rules


class Command(SaysoCommand):
    help = "Replace the whole rule set with a file's, or print it."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        importing = actions.add_parser("import", help="All or nothing.")
        importing.add_argument("file", type=Path)
        importing.add_argument(
            "--dry-run", action="store_true", help="Say what it would do, and change nothing."
        )
        actions.add_parser("export", help="Print the rules as a file that import takes.")

    def handle(self, *args: Any, **options: Any) -> None:
        if options["action"] == "export":
            written = write_rules(current_rules(), current_descriptions())
            return self.stdout.write(written, ending="")
        text = read_text(path := options["file"])
        try:
            given, before = read_file(text), {rule.name: rule for rule in current_rules()}
            rules, steps = given.rules, given.steps
            check_rules(rules)
            check_steps(steps or ())
            if impact := impact_of([rule for rule in rules if rule != before.get(rule.name)]):
                counts = f"rejects {len(impact.rejected)} and expires {len(impact.expired)}"
                self.warn(f"Of the waiting requests, this {counts}.")
                if impact.stopped:
                    self.warn(f"Of the approved ones yet to start, it stops {len(impact.stopped)}.")
            self._tell_of_changed_rules(given)
            if not options["dry_run"]:
                replace_rules(actor=OPERATOR, rules=rules, steps=steps)
        except Invalid as invalid:
            lines = [f"Nothing was imported from {path}.", *map(str, invalid.problems)]
            if any(map(RuleChecker().unknown_step, [*rules, *(s.as_rule() for s in steps or ())])):
                lines.append("For a step that is made at run time, add `dynamic: true`.")
            raise CommandError("\n".join(lines)) from None
        except Refusal as refusal:
            raise CommandError(f"Nothing was imported from {path}.\n{refusal}") from None
        checker = RuleChecker()
        warnings = [(rule.name, words) for rule in rules for words in checker.warnings_about(rule)]
        warnings += [(s.name, words) for s in steps or () for words in warnings_about_step(s)]
        for name, words in warnings:
            self.warn(f"Warning: {name}: {words}")
        done = "Would import" if options["dry_run"] else "Imported"
        described = f", and {_counted(steps, 'step')}" if steps is not None else ""
        return self.stdout.write(f"{done} {_counted(rules, 'rule')}{described}.")

    def _tell_of_changed_rules(self, given: RuleFile) -> None:
        if given.steps is None:
            return
        emptied = {s.identity: s.emptied() for s in current_descriptions()}
        for step in (emptied | {step.identity: step for step in given.steps}).values():
            for rule, was, now in rules_changed_by(step):
                if rule in given.rules:
                    self.warn(f"The description of {step.name} bears on the rule “{rule.name}”.")
                    self.warn(f"  Before: {was}\n  After: {now}")


def _counted(things: Sized, noun: str) -> str:
    return f"{len(things)} {noun}{'s' * (len(things) != 1)}"
