"""A plain question that an admin has described, so that it is an action like any other.

The description has two templates. In them, a text that is just `{field}` stands for that field's
approved value, and `{$reason}` for the reviewer's reason.
"""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import AfterValidator, model_validator

from approvals.domain.answers import REASON, arguments_of
from approvals.domain.states import VOTES, DecisionType, ReviewKind
from approvals.policy.rule import Strict, small
from sayso_client.dialects.base import Dialect, Outcome, Request, Said
from sayso_client.shared import schemas, validation
from sayso_client.shared.language import gettext as _
from sayso_client.shared.values import Json, JsonObject, is_same, map_leaves

NAME = "described"
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


class Answers(Strict):
    approve: Annotated[Any, AfterValidator(small)]
    reject: Annotated[Any, AfterValidator(small)] = None
    """Without one, a rejection ends the run."""

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.approve is None:
            raise ValueError(_("Say what Approve sends."))
        if is_same(self.approve, self.reject):
            raise ValueError(_("Approve and Reject would send the same."))
        if REASON in placeholders_in(self.approve):
            raise ValueError(_("Only a rejection has a reason."))
        return self

    @property
    def editable(self) -> list[str]:
        """An edit of any other field would never reach the agent."""
        return list(dict.fromkeys(placeholders_in(self.approve)))

    @property
    def fields(self) -> list[str]:
        named = dict.fromkeys([*self.editable, *placeholders_in(self.reject)])
        return [name for name in named if name != REASON]

    @property
    def dialect(self) -> Dialect:
        return Dialect(NAME, self._read, self._answer, self._hear)

    def _read(self, payload: Json, response_schema: JsonObject | None) -> list[Request]:
        args = arguments_of(payload)
        if not args.keys() >= {*self.fields}:
            return []
        wanted = validation.usable(response_schema) or {}
        if not validation.fits(filled(self.approve, args), wanted):
            return []
        schema = {**schemas.infer(args), "required": list(args), "additionalProperties": False}
        edits = [DecisionType.EDIT] if self.editable else []
        request = Request(
            kind=ReviewKind.ACTION,
            allowed=[DecisionType.APPROVE, *edits, DecisionType.REJECT],
            content=args,
            schema=schemas.read_only(schema, args.keys() - self.editable),
            hears_rejection=self.reject is not None,
        )
        return [request]

    def _answer(self, outcomes: list[Outcome]) -> Json:
        (outcome,) = outcomes
        template = self.approve if outcome.type in VOTES else self.reject
        return filled(template, {**outcome.args, REASON: outcome.message})

    def _hear(self, value: Json) -> list[Said | None]:
        """An approval's content is only the fields that its template names."""
        approved, rejected = _matched(self.approve, value), _matched(self.reject, value)
        # The rejection comes first: `reject: "no"` also fits `approve: "{draft}"`.
        if self.reject is not None and rejected is not None:
            return [Said(DecisionType.REJECT, message=str(rejected.get(REASON, "")))]
        return [None if approved is None else Said(DecisionType.EDIT, approved)]


def placeholders_in(template: Json) -> Iterator[str]:
    if name := _named_by(template):
        yield name
    elif isinstance(template, dict | list):
        for item in template.values() if isinstance(template, dict) else template:
            yield from placeholders_in(item)


def filled(template: Json, values: JsonObject) -> Json:
    return map_leaves(template, lambda part: values[name] if (name := _named_by(part)) else part)


def _matched(template: Json, value: Json) -> JsonObject | None:
    """Give the values that would fill the template so that it comes out as `value`."""
    found: JsonObject = {}

    def collect(part: Json, given: Json) -> None:
        if name := _named_by(part):
            found[name] = given
        elif isinstance(part, dict) and isinstance(given, dict):
            for key in part.keys() & given.keys():
                collect(part[key], given[key])
        elif isinstance(part, list) and isinstance(given, list):
            for pair in zip(part, given, strict=False):
                collect(*pair)

    collect(template, value)
    is_complete = found.keys() == {*placeholders_in(template)}
    return found if is_complete and is_same(filled(template, found), value) else None


def _named_by(part: Json) -> str:
    found = _PLACEHOLDER.fullmatch(part) if isinstance(part, str) else None
    return found[1] if found else ""
