from typing import Any

from approvals.features.slack import command as slack
from approvals.standalone.management.base import StandaloneCommand


class Command(StandaloneCommand, slack.Command):
    def execute(self, *args: Any, **options: Any) -> Any:
        if options["action"] == "manifest":  # It needs no tables.
            return slack.Command.execute(self, *args, **options)
        return super().execute(*args, **options)
