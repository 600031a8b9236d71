"""Any other `interrupt()`: the answer is whatever JSON value the reviewer gives."""

from sayso_client.dialects import elicitations
from sayso_client.dialects.base import Dialect, Request, Said
from sayso_client.shared import validation
from sayso_client.shared.kinds import DecisionType, ReviewKind
from sayso_client.shared.values import Json, JsonObject


def _read(payload: Json, response_schema: JsonObject | None) -> list[Request]:
    request = Request(
        kind=ReviewKind.QUESTION,
        allowed=[DecisionType.RESPOND, DecisionType.REJECT],
        content=payload,
        schema=validation.usable(response_schema or elicitations.answer_schema(payload)),
        hears_rejection=False,
    )
    return [request]


QUESTION = Dialect(
    "question",
    _read,
    lambda outcomes: outcomes[0].value,
    lambda value: [Said(DecisionType.RESPOND, value)],
)
