"""What Ninja cannot see in the routes: their errors, and the webhooks."""

from typing import Any

from ninja import NinjaAPI

from approvals.domain.states import Event
from sayso_client.shared.values import JsonObject

_TEXT = {"type": "string"}
_ANY_REQUEST = {
    401: "The token is missing, not valid or expired.",
    403: "The caller may not do that.",
    404: "There is no such thing, or the caller may not see it.",
    422: "A field is wrong, and `errors` names it.",
    429: "Too many requests. See `Retry-After`.",
    503: "The database cannot be used. See `Retry-After`.",
}
_CHANGES = {
    409: "It is stale, already decided or otherwise too late.",
    413: "The body is too large.",
}


def _object(optional: tuple[str, ...] = (), **fields: JsonObject) -> JsonObject:
    required = [name for name in fields if name not in optional]
    return {"type": "object", "properties": fields, "required": required}


_PROBLEM = _object(
    ("errors",),
    type=_TEXT,
    title=_TEXT,
    status={"type": "integer"},
    detail=_TEXT,
    errors={"type": "array", "items": _object(field=_TEXT, message=_TEXT)},
)
_REVIEW = _object(
    id=_TEXT,
    agent=_TEXT,
    name=_TEXT,
    status=_TEXT,
    digest=_TEXT,
    run={"type": ["string", "null"]},
    revision={"type": "integer"},
    metadata={"type": "object"},
)
_RUN = _object(id=_TEXT, agent=_TEXT, thread_id=_TEXT, status=_TEXT)
_HEAD = _object(
    type=_TEXT, number={"type": "integer"}, hash=_TEXT, at=_TEXT, key=_TEXT, signature=_TEXT
)


class DescribedApi(NinjaAPI):
    def get_openapi_operation_id(self, operation: Any) -> str:
        return str(operation.view_func.__name__)

    def get_openapi_schema(self, **options: Any) -> Any:
        schema = super().get_openapi_schema(**options)
        schema["components"]["schemas"]["Problem"] = _PROBLEM
        content = {"application/problem+json": {"schema": {"$ref": "#/components/schemas/Problem"}}}
        for operations in schema["paths"].values():
            for method, operation in operations.items():
                errors = _ANY_REQUEST | (_CHANGES if method == "post" else {})
                for status, meaning in errors.items():
                    operation["responses"][status] = {"description": meaning, "content": content}
        schema["webhooks"] = {event.value: _webhook(event) for event in Event}
        return schema


def _webhook(event: Event) -> JsonObject:
    data = {Event.FINISHED: _RUN, Event.HEAD_SIGNED: _HEAD}.get(event, _REVIEW)
    body = _object(type={"const": event.value}, timestamp=_TEXT, data=data)
    return {
        "post": {
            "description": "Signed as Standard Webhooks describes.",
            "requestBody": {"content": {"application/json": {"schema": body}}},
            "responses": {
                "2XX": {"description": "Taken."},
                "410": {"description": "Send no more."},
            },
        }
    }
