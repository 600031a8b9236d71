"""A workflow: drafts a reply to a customer, and sends it from an irreversible node."""

from typing import Annotated, TypedDict

from langgraph.graph import START, StateGraph
from pydantic import Field

from approvals.sdk import about, irreversible, mail

from .models import chat_model, notice_for
from .prompts import write

INSTRUCTIONS = """\
You answer customers of a small shop. Write only the plain-text body of a short, kind reply.
Promise nothing that you have not been told is true."""


class Enquiry(TypedDict):
    to: Annotated[mail.Address, Field(title="Customer's address")]
    subject: mail.Subject
    message: Annotated[mail.Body, Field(title="What they wrote")]


class Reply(TypedDict):
    to: mail.Address
    subject: mail.Subject
    body: mail.Body


class State(Enquiry, total=False):
    body: mail.Body
    outcome: str


def draft(state: Enquiry) -> dict[str, str]:
    body = write(model, INSTRUCTIONS, message=state["message"])
    subject = state["subject"]
    is_reply = subject.lower().startswith("re:")
    return {"subject": subject if is_reply else f"Re: {subject}"[:200], "body": body}


def keep_unsent(state: Reply, reason: str) -> dict[str, str]:
    return {"outcome": f"Not sent. {reason}".strip()}


# The node asks for a Reply, not the whole state, so that is all that the reviewer is shown.
@irreversible(summary="Email “{subject}” to {to}", button="Approve and send", on_reject=keep_unsent)
def send(state: Reply) -> dict[str, str]:
    sent = mail.deliver(**state)
    return {"outcome": f"The mail server accepted it as {sent['message_id']}."}


model = chat_model()
builder = StateGraph(State, input_schema=Enquiry)
builder.add_node(draft).add_node(send)
builder.add_edge(START, "draft").add_edge("draft", "send")

graph = about(
    builder.compile(),
    "Drafts a reply to a customer's question and sends it once someone has read it.",
    notice=notice_for(model),
    examples={
        "Late parcel": {
            "to": "amara@example.com",
            "subject": "Where is my blanket?",
            "message": "My parcel was due on Monday and has not arrived.\n\nThanks, Amara",
        },
        "Invoice": {
            "to": "jonas@example.com",
            "subject": "Invoice for order 1047",
            "message": "Could you send an invoice with my company's VAT number?\n\nBest, Jonas",
        },
    },
)
