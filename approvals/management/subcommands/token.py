from typing import Any

from django.core.management import CommandParser

from approvals.accounts.tokens import issue_agent_token, issue_user_token
from approvals.management.base import SaysoCommand
from approvals.queries.actors import OPERATOR


class Command(SaysoCommand):
    help = "Print a new API token. It is shown this once: only its hash is kept."

    def add_arguments(self, parser: CommandParser) -> None:
        holder = parser.add_mutually_exclusive_group(required=True)
        holder.add_argument("--user", metavar="NAME", help="The token has this user's rights.")
        holder.add_argument("--agent", metavar="NAME", help="The token can never decide.")

    def handle(self, *args: Any, **options: Any) -> str:
        if options["user"] is not None:
            return issue_user_token(actor=OPERATOR, name=options["user"])
        return issue_agent_token(actor=OPERATOR, name=options["agent"])
