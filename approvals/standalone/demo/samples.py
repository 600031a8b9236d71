"""The demo's agents, accounts and first runs."""

import time
from datetime import timedelta
from pathlib import Path
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from approvals.accounts.actors import OPERATOR, Actor
from approvals.accounts.deputies import name_deputy
from approvals.accounts.people import nobody_can_sign_in, user_named
from approvals.accounts.users import add_user
from approvals.conf import conf
from approvals.db.transactions import write_transaction
from approvals.domain.states import BUSY, Channel
from approvals.domain.text_files import read_text
from approvals.hosting.project import GraphSpec, Project
from approvals.models import Agent, Run
from approvals.policy.file import read_file
from approvals.policy.rule import REVIEWERS
from approvals.reviews import changes
from approvals.reviews.agents.queries import hosted_agents
from approvals.reviews.changes.accounts import ChangePerson
from approvals.reviews.rules.services import replace_rules
from approvals.reviews.runs.services import start_run
from approvals.standalone.demo import history

AGENTS = [
    "refund",
    "payables",
    "email",
    "calculator",
    "announcement",
    "goodwill",
    "triage",
    "expenses",
    "payouts",
    "reminder",
]
ACCOUNTS = {
    "reviewer": _("Sign in as reviewer"),
    "reviewer2": _("Sign in as second reviewer"),
    "director": _("Sign in as finance director"),
    "admin": _("Sign in as admin"),
    "admin2": _("Sign in as second admin"),
}
_GROUPS = {
    "reviewer": [REVIEWERS, "finance", "ops-managers"],
    "reviewer2": [REVIEWERS, "finance"],
    "director": ["directors"],
    "admin": [REVIEWERS],
    "admin2": [REVIEWERS],
    "eng-manager": ["eng-managers"],
}
_HOLIDAY = timedelta(days=365)

_SECONDS_TO_WAIT = 10
"""For the first reviews. With a slow model the rest arrive while the inbox is open."""


def project() -> Project:
    graphs = [GraphSpec(name, f"approvals.examples.{name}:graph") for name in AGENTS]
    return Project(conf.DATA_DIR, graphs)


def seed() -> None:
    """On the first start, make the accounts and really run the agents on their examples."""
    if nobody_can_sign_in():
        _populate()
        history.make_up()
        _propose_a_change()
    deadline = time.monotonic() + _SECONDS_TO_WAIT
    while Run.objects.filter(status__in=BUSY).exists() and time.monotonic() < deadline:
        time.sleep(0.05)


@write_transaction()
def _populate() -> None:
    for name, groups in _GROUPS.items():
        add_user(actor=OPERATOR, name=name, admin=name.startswith("admin"), groups=groups)
    away, deputy, today = user_named("eng-manager"), user_named("reviewer"), timezone.localdate()
    name_deputy(actor=OPERATOR, person=away, deputy=deputy, first=today, last=today + _HOLIDAY)
    policy = read_file(read_text(Path(__file__).with_name("rules.yaml")))
    replace_rules(actor=OPERATOR, rules=policy.rules, steps=policy.steps)
    helpdesk = Actor(Channel.COMMAND, agent=Agent.objects.get_or_create(name="helpdesk")[0])
    for agent in hosted_agents().filter(error=""):
        # Each agent's first example is left for the visitor to start.
        for example in list(agent.examples.values())[1:]:
            start_run(actor=helpdesk, agent_name=agent.name, graph_input=example)


def _propose_a_change() -> None:
    """It waits in the inbox of whoever signs in as `admin`."""
    second: Any = user_named("admin2")
    groups = [REVIEWERS, "finance"]
    change = ChangePerson(person=str(second.pk), groups=groups, admin=True, auditor=False)
    changes.submit(actor=Actor(Channel.WEB, user=second), change=change)
