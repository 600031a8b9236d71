"""Any other `interrupt()`: the answer is whatever JSON value the reviewer gives."""

from approvals.domain import elicitations, schemas
from approvals.domain.dialects.base import Dialect, Request, Said
from approvals.domain.states import DecisionType, ReviewKind
from approvals.domain.values import Json, JsonObject


def _read(payload: Json, response_schema: JsonObject | None) -> list[Request]:
    request = Request(
        kind=ReviewKind.QUESTION,
        allowed=[DecisionType.RESPOND, DecisionType.REJECT],
        content=payload,
        schema=schemas.usable(response_schema or elicitations.answer_schema(payload)),
        hears_rejection=False,
    )
    return [request]


QUESTION = Dialect(
    "question",
    _read,
    lambda outcomes: outcomes[0].value,
    lambda value: [Said(DecisionType.RESPOND, value)],
)
