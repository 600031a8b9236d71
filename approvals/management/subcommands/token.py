from typing import Any

from django.core.management import CommandError, CommandParser

from approvals.accounts.actors import OPERATOR
from approvals.accounts.tokens import issue_agent_token, issue_user_token
from approvals.management.base import SaysoCommand


class Command(SaysoCommand):
    help = "Print a new API token. It is shown this once: only its hash is kept."

    def add_arguments(self, parser: CommandParser) -> None:
        holder = parser.add_mutually_exclusive_group(required=True)
        holder.add_argument("--user", metavar="NAME", help="The token has this user's rights.")
        holder.add_argument("--agent", metavar="NAME", help="The token can never decide.")
        parser.add_argument(
            "--starts",
            action="append",
            metavar="AGENT",
            help="An agent that it may start. May be repeated. Default: any.",
        )
        parser.add_argument(
            "--for",
            dest="requester",
            metavar="USER",
            help="With --agent: the verified requester of all that it asks.",
        )

    def handle(self, *args: Any, **options: Any) -> str:
        starts, requester = options["starts"], options["requester"]
        if options["user"] is None:
            name = options["agent"]
            return issue_agent_token(actor=OPERATOR, name=name, starts=starts, requester=requester)
        if requester is not None:
            raise CommandError("--for goes with --agent. A user's token asks for that user.")
        return issue_user_token(actor=OPERATOR, name=options["user"], starts=starts)
