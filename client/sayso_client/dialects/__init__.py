"""The shapes in which graphs ask, each with an adapter to reviews and back."""

from sayso_client.dialects.agent_inbox import AGENT_INBOX
from sayso_client.dialects.base import Dialect, Outcome, Request
from sayso_client.dialects.langchain import BATCHED, PER_CALL
from sayso_client.dialects.node_interrupt import NODE_INTERRUPT
from sayso_client.dialects.question import QUESTION
from sayso_client.shared.values import Json

__all__ = ["DIALECTS", "Dialect", "Outcome", "Request", "read"]

# In the order that they are tried. Anything can be read as a question, so it comes last.
DIALECTS = {
    dialect.name: dialect for dialect in (BATCHED, PER_CALL, AGENT_INBOX, NODE_INTERRUPT, QUESTION)
}


def read(payload: Json, response_schema: Json) -> tuple[Dialect, list[Request]]:
    """Tell an interrupt's dialect by its shape, and give what it asks."""
    # Even a schema that cannot be used for a form may say which decisions are allowed.
    schema = response_schema if isinstance(response_schema, dict) else None
    readings = ((dialect, dialect.read(payload, schema)) for dialect in DIALECTS.values())
    return next(reading for reading in readings if reading[1])
