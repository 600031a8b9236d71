"""Which fields may hold a customer's data, and how a text is taken out of a row."""

from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from django.db.models import Model
from pydantic import ValidationError

from approvals import models
from approvals.domain import previews
from approvals.features.erasure.matching import MARK, Needle
from approvals.policy.totals import Tally
from approvals.policy.verdicts import DEFAULT, Requirement
from approvals.reviews import request_keys
from sayso_client.shared.language import gettext_noop
from sayso_client.shared.values import Json, JsonObject

_OF_A_REVIEW = ("review__run", "review")
_WHO_AND_WHAT = {"digest", "on_behalf_of", "nonce", "idempotency_key"}
"""Of an event's details."""


@dataclass(frozen=True)
class Table:
    label: str
    fields: str
    owners: tuple[str, ...] = ()
    """Lookups of a row's run and then of its review. The first that it has owns it."""

    @property
    def names(self) -> list[str]:
        return self.fields.split()


TABLES: dict[type[Model], Table] = {
    models.Review: Table(
        gettext_noop("requests"),
        "name schema written summary button answer_choices description notices fork_notices "
        "metadata files words outcome_words requester requirements answer_usage reruns declared",
        ("run", "pk"),
    ),
    models.Revision: Table(
        gettext_noop("revisions and their evidence"), "content secrets evidence", _OF_A_REVIEW
    ),
    models.Decision: Table(
        gettext_noop("decisions"), "rule value message findings varies", _OF_A_REVIEW
    ),
    models.RetryVote: Table(gettext_noop("decisions"), "result", ("effect__run", "effect__review")),
    models.ReleasedStep: Table(gettext_noop("outcomes"), "name args output", ("run",)),
    models.Comment: Table(gettext_noop("comments"), "text", _OF_A_REVIEW),
    models.Effect: Table(
        gettext_noop("outcomes"),
        "name args result typed_result error traceback words resolution_message",
        _OF_A_REVIEW,
    ),
    models.Transcript: Table(
        gettext_noop("conversations"), "messages", ("reviews__run", "reviews")
    ),
    models.Run: Table(
        gettext_noop("runs"),
        "thread_id input secret_input secrets words context config state kept_outputs error "
        "traceback fork_edits requester",
        ("pk",),
    ),
    models.Step: Table(gettext_noop("steps of timelines"), "changes error traceback", ("run",)),
    models.Checkpoint: Table(gettext_noop("steps of timelines"), "replaced extended", ("run",)),
    models.ListSegment: Table(gettext_noop("conversations"), "items", ("run",)),
    models.StepCall: Table(
        gettext_noop("calls that rules count"), "name args digests units", ("run", "reviews")
    ),
    models.Pause: Table(
        gettext_noop("other records"),
        "tool_call_id held_output payload answers node_input inputs_around",
        ("run",),
    ),
    models.Thread: Table(gettext_noop("other records"), "key metadata"),
    models.KnownValue: Table(gettext_noop("other records"), "step host"),
    models.RequestKey: Table(gettext_noop("other records"), "key"),
    models.RuleChange: Table(gettext_noop("other records"), "renamed"),
    models.FormSubmission: Table(gettext_noop("other records"), "location"),
    models.Delivery: Table(gettext_noop("deliveries"), "body log", _OF_A_REVIEW),
    models.AuditEvent: Table(gettext_noop("audit events"), "details", ("run_id", "review_id")),
}


def changes_to(row: Model, needle: Needle) -> dict[str, Any]:
    """Give the new value of each field that holds the text."""
    before = {name: getattr(row, name) for name in TABLES[type(row)].names}
    after = {name: _struck(row, name, value, needle) for name, value in before.items()}
    match row:
        case models.AuditEvent():
            after["details"] |= {k: v for k, v in row.details.items() if k in _WHO_AND_WHAT}
        case models.Review() if after["requirements"] != row.requirements:
            after["requirements"] = [*map(_readable, after["requirements"])]
        case models.Revision() if after["content"] != row.content:
            after["content"] = _with_its_amount(row, after["content"])
        case models.RequestKey() if after["key"] != row.key:
            after["key"] = request_keys.erased(row.key)
        case models.Thread() if after["key"] != row.key:
            after["key"] = f"erased-{uuid4()}"
        case models.StepCall():
            held = [name for name, value in row.args.items() if after["args"].get(name) != value]
            tally = Tally(row.args, row.digests).without(held)
            after |= {"args": tally.args, "digests": needle.struck(tally.digests)}
    return {name: value for name, value in after.items() if value != before[name]}


def _struck(row: Model, name: str, value: Any, needle: Needle) -> Any:
    if isinstance(value, bytes | memoryview):
        return b"" if needle.is_in(bytes(value).decode(errors="replace")) else value
    limit = getattr(row._meta.get_field(name), "max_length", None)
    return needle.struck(value)[:limit] if limit else needle.struck(value)


def _readable(requirement: JsonObject) -> JsonObject:
    try:
        Requirement.model_validate(requirement)
    except ValidationError:
        return DEFAULT.written() | {"name": MARK}
    return requirement


def _with_its_amount(revision: models.Revision, content: Json) -> Json:
    payment = previews.payment_in(revision.content, revision.review.schema)
    name = payment and payment.fields["amount"]
    return content | {name: revision.content[name]} if name and name in content else content
