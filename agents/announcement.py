"""Prompt chaining: turns a team's notes into an announcement, one small call after another.

Each call sees only the last one's output. Plain code checks the draft, and a person edits it.
"""

import re
from typing import Annotated, Any, Literal, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt
from pydantic import BaseModel, Field

from approvals.sdk import about

from .models import chat_model, notice_for
from .prompts import fill_in, write

PICK = "List what customers need to know from these notes. Leave out whatever is internal."
DRAFT = "Write these points as one plain paragraph for a shop's customers. Keep figures as given."
HEADLINE = "Give this announcement a headline."

Text = Annotated[str, Field(pattern=r"\S", json_schema_extra={"format": "multiline"})]


class Notes(TypedDict):
    notes: Annotated[Text, Field(title="The team's notes")]


class State(Notes, total=False):
    points: list[str]
    text: str
    headline: str
    outcome: str


class Outline(BaseModel):
    """What an announcement must say."""

    points: list[str] = Field(min_length=1, description="One fact in each.")


class Heading(BaseModel):
    """The line above an announcement."""

    headline: str = Field(min_length=1, description="Ten words at most.")


def pick_points(state: State) -> dict[str, Any]:
    return {"points": fill_in(model, Outline, PICK, notes=state["notes"]).points, "headline": ""}


def draft(state: State) -> dict[str, str]:
    return {"text": write(model, DRAFT, notes="\n".join(state["points"]))}


def check_figures(state: State) -> Command[Literal["edit", "__end__"]]:
    """A made-up date or price is easy for code to spot, and easy for a reader to miss."""
    if invented := sorted(_figures(state["text"]) - _figures(state["notes"])):
        outcome = f"Stopped. The draft has figures that the notes do not: {', '.join(invented)}."
        return Command(goto="__end__", update={"outcome": outcome})
    return Command(goto="edit")


def edit(state: State) -> dict[str, str]:
    # A resumed node runs again from its top, so the model is called in the node before this one.
    question = {"question": "Edit this announcement for customers", "text": state["text"]}
    # A bare interrupt takes any JSON value for an answer, so the node has to check it.
    while not (isinstance(text := interrupt(question), str) and text.strip()):
        question = {**question, "question": "The announcement needs some text. Edit it again"}
    return {"text": text}


def add_headline(state: State) -> dict[str, str]:
    headline = fill_in(model, Heading, HEADLINE, text=state["text"]).headline
    return {"headline": headline, "outcome": "Ready to publish."}


def _figures(text: str) -> set[str]:
    return set(re.findall(r"\d+(?:[.,:]\d+)*", text))


model = chat_model()
builder = StateGraph(State, input_schema=Notes)
builder.add_sequence([pick_points, draft, check_figures]).add_sequence([edit, add_headline])
builder.add_edge(START, "pick_points")

graph = about(
    builder.compile(),
    "Turns a team's notes into an announcement for someone to edit. Shows prompt chaining.",
    notice=notice_for(model),
    examples={
        "Stocktake": {
            "notes": "- the warehouse is closed on 14 March for stocktaking\n"
            "- orders placed that day ship on 17 March\n"
            "- internal: Sam has the keys"
        },
        "Shipping prices": {
            "notes": "- standard shipping rises to €4.90 on 1 June\n"
            "- orders over €60 still ship free\n"
            "- internal: our carrier raised its rates by 12%"
        },
    },
)
