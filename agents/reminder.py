"""Evaluator-optimizer: one call drafts a payment reminder, another finds fault, and so on.

A person is the last critic: rejecting the email with a reason starts another round.
"""

from typing import Annotated, Any, Literal, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import Command
from pydantic import BaseModel, Field

from approvals.sdk import about, irreversible, mail

from .models import chat_model, notice_for
from .prompts import fill_in, write

DRAFT = "Write only the plain-text body of a payment reminder to a customer, from these notes."
CRITIQUE = """\
Check this payment reminder. It must be polite, free of jargon and shouting, and true to the notes.
Where the reviewer has asked for something, that comes first."""
REDRAFT = "Rewrite this draft as the feedback asks. Give only the plain-text body."

MAX_DRAFTS = 3
"""In each round. A critic can always find something, so after these a person sees it anyway."""
MAX_ROUNDS = 3


class Brief(TypedDict):
    recipient: Annotated[str, Field(title="Customer's name", pattern=r"\S")]
    to: Annotated[mail.Address, Field(title="Customer's address")]
    subject: mail.Subject
    notes: Annotated[mail.Body, Field(title="What it should say")]


class Email(TypedDict):
    to: mail.Address
    subject: mail.Subject
    body: mail.Body


class State(Brief, Email):
    feedback: str
    requests: list[str]
    """What the reviewer has asked for, one entry for each round."""
    drafts: int
    outcome: str


class Critique(BaseModel):
    """What is wrong with a draft."""

    problems: list[str] = Field(description="One instruction for each. Empty if it is good.")


def draft(state: State) -> dict[str, Any]:
    body = write(model, DRAFT, recipient=state["recipient"], notes=state["notes"])
    return {"body": body, "drafts": 1, "requests": []}


def critique(state: State) -> Command[Literal["redraft", "send"]]:
    asked = "\n".join(state["requests"])
    found = fill_in(
        model, Critique, CRITIQUE, notes=state["notes"], reviewer=asked, draft=state["body"]
    )
    again = found.problems and state["drafts"] < MAX_DRAFTS
    feedback = "\n".join(found.problems)
    return Command(goto="redraft" if again else "send", update={"feedback": feedback})


def redraft(state: State) -> dict[str, Any]:
    body = write(model, REDRAFT, draft=state["body"], feedback=state["feedback"])
    return {"body": body, "drafts": state["drafts"] + 1}


def send_back(state: Email, reason: str) -> Command[str]:
    return Command(goto="reconsider", update={"feedback": reason})


@irreversible(summary="Email “{subject}” to {to}", button="Approve and send", on_reject=send_back)
def send(state: Email) -> dict[str, str]:
    return {"outcome": f"The mail server accepted it as {mail.deliver(**state)['message_id']}."}


def reconsider(state: State) -> Command[Literal["redraft", "__end__"]]:
    if state["feedback"].strip(" .!\r\n").lower() in ("", "stop"):
        return Command(goto="__end__", update={"outcome": "Not sent."})
    requests = [*state["requests"], state["feedback"]]
    if len(requests) >= MAX_ROUNDS:
        outcome = f"Not sent after {MAX_ROUNDS} rounds. {state['feedback']}"
        return Command(goto="__end__", update={"outcome": outcome})
    return Command(goto="redraft", update={"requests": requests, "drafts": 0})


model = chat_model()
builder = StateGraph(State, input_schema=Brief)
builder.add_node(draft).add_node(critique).add_node(redraft).add_node(reconsider)
builder.add_node(send, destinations=("reconsider", "__end__"))
builder.add_edge(START, "draft").add_edge("draft", "critique").add_edge("redraft", "critique")

graph = about(
    builder.compile(),
    "Drafts a payment reminder and improves it. Reject it with a reason, such as “Mention that we "
    "take cards”, and it tries again. The reason “Stop” ends it. Shows evaluator-optimizer.",
    notice=notice_for(model),
    examples={
        "Overdue invoice": {
            "recipient": "Greta Holm",
            "to": "greta@example.com",
            "subject": "Invoice 2231 is overdue",
            "notes": "you failed to pay invoice 2231 for €340, due on 3 May\npay it ASAP!!",
        },
        "Second reminder": {
            "recipient": "Marco Bellini",
            "to": "marco@example.com",
            "subject": "Second reminder for invoice 2207",
            "notes": "invoice 2207 for €1,180 is STILL unpaid\nyou must pay it immediately",
        },
    },
)
