"""A graph that asks and then pays, in a server that kills itself at the point named by DIE_AT."""

import os
import signal
import uuid

from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.types import interrupt
from pydantic import Field

from approvals.models import Decision
from approvals.reviews.effects import services as effects
from approvals.reviews.runs import attempts
from approvals.sdk import irreversible
from tests.graphs.plain import Scripted, chain, record
from tests.support.graphs import Payment


def die_at(point, condition=True):
    if os.environ.get("DIE_AT") == point and condition:
        os.kill(os.getpid(), signal.SIGKILL)


def begin(real=attempts.begin, **arguments):
    is_approved = Decision.objects.filter(type="approve").exists()
    die_at("decision committed", is_approved)
    lease = real(**arguments)
    die_at("job claimed", is_approved)
    return lease


def settle(real=attempts.settle, *, ending, **arguments):
    die_at("interrupt saved", isinstance(ending, attempts.Paused))
    die_at("checkpoint written", isinstance(ending, attempts.Finished))
    real(ending=ending, **arguments)


def record_end(real=effects.record_end, **arguments):
    real(**arguments)
    die_at("result stored")


attempts.begin, attempts.settle, effects.record_end = begin, settle, record_end


def ask(state):
    return {"note": interrupt("What is it for?")}


@irreversible
def pay(state: Payment):
    die_at("effect claimed")
    record(paid=state["amount"], note=state["note"])
    die_at("provider acted")


graph = chain(Payment, ask, pay)


@irreversible
@tool
def transfer(amount: int, reference: str = Field(default_factory=lambda: uuid.uuid4().hex)) -> str:
    """Send money."""
    record(paid=amount, reference=reference)
    die_at("provider acted")


fresh_default = create_agent(Scripted(), [transfer])
