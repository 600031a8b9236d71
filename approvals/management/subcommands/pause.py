from typing import Any

from django.core.management import CommandError, CommandParser

from approvals.accounts.actors import OPERATOR
from approvals.management.base import SaysoCommand
from approvals.models import Agent
from approvals.reviews.agents.queries import agent_names, all_paused
from approvals.reviews.agents.services import set_paused


class Command(SaysoCommand):
    help = "Keep one agent, or all, from starting anything irreversible."
    needs_data = True
    paused = True

    def add_arguments(self, parser: CommandParser) -> None:
        which = parser.add_mutually_exclusive_group(required=True)
        which.add_argument("agent", nargs="?", metavar="AGENT")
        which.add_argument("--all", action="store_true", help="Every agent, and any new one.")

    def handle(self, *args: Any, **options: Any) -> str:
        name = options["agent"]
        agent = None if options["all"] else Agent.objects.filter(name=name).first()
        if not (agent or options["all"]):
            raise CommandError(f"There is no agent {name!r}. There are: {', '.join(agent_names())}")
        set_paused(actor=OPERATOR, agent=agent, paused=self.paused)
        if all_paused().exists():
            return "Everything is stopped. To let it go on: sayso unpause --all"
        paused = Agent.objects.filter(paused=True).values_list("name", flat=True)
        return f"Paused: {', '.join(paused)}." if paused else "No agent is paused."
