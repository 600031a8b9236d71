"""The older `raise NodeInterrupt(…)`, which takes no answer: the node just runs again."""

from sayso_client.dialects.base import Dialect, Request, is_call
from sayso_client.dialects.langchain import hear
from sayso_client.shared import validation
from sayso_client.shared.kinds import DecisionType, ReviewKind
from sayso_client.shared.values import Json, JsonObject

TYPE = "node_interrupt"


def _read(payload: Json, response_schema: JsonObject | None) -> list[Request]:
    if not (is_call(payload) and payload.get("type") == TYPE):
        return []
    message = str(payload.get("message", ""))
    request = Request(
        kind=ReviewKind.ACTION,
        allowed=[DecisionType.APPROVE, DecisionType.EDIT, DecisionType.REJECT],
        name=payload["name"],
        content=payload["args"],
        schema=validation.usable(payload.get("schema")),
        description=message,
        # A summary is a template, and these are the agent's words.
        summary=" ".join(message.split())[:200].replace("{", "(").replace("}", ")"),
        hears_rejection=False,
    )
    return [request]


NODE_INTERRUPT = Dialect(TYPE, _read, lambda outcomes: {"args": outcomes[0].args}, hear)
