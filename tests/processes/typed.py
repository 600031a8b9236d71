"""A graph whose state is all that JSON, and so PostgreSQL's JSONB, would lose."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Annotated, Any, TypedDict
from uuid import UUID

from langgraph.channels import DeltaChannel
from langgraph.config import get_store
from langgraph.types import interrupt

from tests.graphs.plain import chain


@dataclass
class Invoice:
    total: Decimal
    due: date


def extend(log, writes):
    return [*(log or []), *(line for write in writes for line in write)]


class State(TypedDict, total=False):
    text: str
    ratio: float
    large: float
    raw: bytes
    nothing: None
    nested: Any
    changed_in_place: list
    log: Annotated[list, DeltaChannel(extend, snapshot_frequency=2)]
    seen: str


def fill(state):
    get_store().put(("notes", "rita"), "a", {"large": 1e22, "é": [1.5]}, ttl=90.5)
    return {
        "text": "a\0b",
        "ratio": float("nan"),
        "large": 1e22,
        "raw": b"\0\xff",
        "nothing": None,
        "nested": {1: Invoice(Decimal("1.10"), date(2030, 1, 2)), (2, 3): UUID(int=4)},
        "changed_in_place": ["first"],
        "log": ["fill"],
    }


def meddle(state):
    state["changed_in_place"].append("second")
    return {"log": ["meddle"]}


def note(state):
    return {"log": ["note"]}


def ask(state):
    interrupt("Go on?")
    item = get_store().get(("notes", "rita"), "a", refresh_ttl=False)
    return {"seen": repr([sorted(state.items()), item.value["é"], item.created_at.date()])}


graph = chain(State, fill, meddle, note, ask)
