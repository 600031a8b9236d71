"""The demo's agents, accounts and first runs."""

import time
from pathlib import Path

from django.conf import settings
from django.utils.translation import gettext_lazy as _

from approvals.domain.rules.file import read_rules
from approvals.domain.rules.rule import REVIEWERS
from approvals.domain.states import BUSY, Channel
from approvals.domain.text_files import read_text
from approvals.models import Agent, Run
from approvals.queries.actors import OPERATOR, Actor, nobody_can_sign_in
from approvals.queries.agents import hosted_agents
from approvals.runtime.project import GraphSpec, Project
from approvals.services.accounts import add_user
from approvals.services.rules import replace_rules
from approvals.services.runs import start_run
from approvals.services.transactions import writing

AGENTS = [
    "refund",
    "email",
    "calculator",
    "announcement",
    "triage",
    "expenses",
    "payouts",
    "reminder",
]
ACCOUNTS = {
    "reviewer": _("Sign in as reviewer"),
    "reviewer2": _("Sign in as second reviewer"),
    "admin": _("Sign in as admin"),
}

_SECONDS_TO_WAIT = 10
"""For the first reviews. With a slow model the rest arrive while the inbox is open."""


def project() -> Project:
    graphs = [GraphSpec(name, f"approvals.examples.{name}:graph") for name in AGENTS]
    return Project(settings.SAYSO_DATA_DIR, graphs)


def seed() -> None:
    """On the first start, make the accounts and really run the agents on their examples."""
    if nobody_can_sign_in():
        _populate()
    deadline = time.monotonic() + _SECONDS_TO_WAIT
    while Run.objects.filter(status__in=BUSY).exists() and time.monotonic() < deadline:
        time.sleep(0.05)


@writing()
def _populate() -> None:
    for name in ACCOUNTS:
        groups = [REVIEWERS] if name == "admin" else [REVIEWERS, "finance"]
        add_user(actor=OPERATOR, name=name, admin=name == "admin", groups=groups)
    rules = read_rules(read_text(Path(__file__).with_name("rules.yaml")))
    replace_rules(actor=OPERATOR, rules=rules)
    helpdesk = Actor(Channel.COMMAND, agent=Agent.objects.get_or_create(name="helpdesk")[0])
    for agent in hosted_agents().filter(error=""):
        # Each agent's first example is left for the visitor to start.
        for example in list(agent.examples.values())[1:]:
            start_run(actor=helpdesk, agent_name=agent.name, graph_input=example)
