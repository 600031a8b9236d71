"""One rule. docs/rules.md describes each key."""

import difflib
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)

from approvals.domain.errors import Invalid, Problem
from approvals.domain.language import gettext as _
from approvals.domain.rules import conditions, durations
from approvals.domain.states import StepKind
from approvals.domain.values import Json, JsonObject

REVIEWERS = "reviewers"
ANY = "*"
SELECTORS = (StepKind.TOOL, StepKind.NODE, StepKind.ACTION)


def _printable(text: str) -> str:
    text = text.replace("\u00a0", " ")  # As pasted from a document.
    if not text.isprintable():
        raise ValueError(
            _("{text} holds a character that cannot be seen.").format(text=ascii(text))
        )
    return text


def _listed(value: Any) -> Any:
    return value.split(",") if isinstance(value, str) else value


def _lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _duration(text: str) -> str:
    durations.parse(text)
    return text


def _condition(text: str) -> str:
    conditions.compiled(text)
    return text


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2_000)]
Name = Annotated[Text, Field(max_length=150), AfterValidator(_printable)]
Names = Annotated[tuple[Name, ...], BeforeValidator(_listed), Field(max_length=100)]
Duration = Annotated[Text, AfterValidator(_duration)]


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Bound(_Strict):
    """How far an edit may move a number."""

    only: Annotated[Literal["lower", "raise"] | None, BeforeValidator(_lowered)] = None
    min: int | None = None
    max: int | None = None


class Rule(_Strict):
    name: Name
    agent: Name
    tool: Name | None = None
    node: Name | None = None
    action: Name | None = None
    when: Annotated[Text, AfterValidator(_condition)] | None = None
    then: Annotated[Literal["review", "allow", "deny"], BeforeValidator(_lowered)] = "review"
    groups: Annotated[Names, Field(min_length=1)] = (REVIEWERS,)
    approvals: int = Field(default=1, ge=1, le=10)
    requester_may_approve: bool | None = None
    editable: Names | None = None
    bounds: dict[Name, Bound] = {}
    expires_in: Duration | None = None
    escalate_after: Duration | None = None
    escalate_to: Names = ()
    bulk: bool = True
    browser_only: bool = False
    questions_only: bool = False
    repeatable: bool = False
    dynamic: bool = False

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if sum(getattr(self, selector) is not None for selector in SELECTORS) != 1:
            raise ValueError("Give exactly one of tool, node and action.")
        if bool(self.escalate_after) != bool(self.escalate_to):
            raise ValueError(_("Escalation needs both a time and a group."))
        times = [durations.parse(each) for each in (self.escalate_after, self.expires_in) if each]
        if len(times) == 2 and times[0] >= times[1]:
            raise ValueError(_("Escalation must come before the deadline."))
        if self.questions_only and (self.node is None or self.then != "review"):
            raise ValueError(_("questions_only is for review rules on a node."))
        return self

    @classmethod
    def read(cls, data: Json) -> Self:
        """Make a rule from what someone wrote, or raise Invalid naming each key at fault."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise Invalid(Problem(each["loc"], _worded(each)) for each in error.errors()) from None

    def written(self) -> JsonObject:
        return self.model_dump(mode="json", exclude_defaults=True)

    @property
    def kind(self) -> StepKind:
        return next(selector for selector in SELECTORS if getattr(self, selector) is not None)

    @property
    def step(self) -> str:
        return str(getattr(self, self.kind))

    @property
    def bars_requester(self) -> bool:
        stated = self.requester_may_approve
        return self.approvals > 1 if stated is None else not stated

    def covers(self, agent: str, kind: StepKind, name: str) -> bool:
        """Whether the rule is about this step, whatever its condition says."""
        if self.agent not in (ANY, agent) or self.step not in (ANY, name):
            return False
        if kind == StepKind.QUESTION:
            return self.kind == StepKind.NODE and self.then == "review"
        # What a graph asks about by itself is usually a tool call, so tool rules reach it too.
        is_tool_call = (self.kind, kind) == (StepKind.TOOL, StepKind.ACTION)
        return (self.kind == kind or is_tool_call) and not self.questions_only


def _worded(error: Any) -> str:
    if error["type"] == "extra_forbidden":
        near = difflib.get_close_matches(str(error["loc"][-1]), Rule.model_fields, n=1)
        return "There is no such key." + (f" Did you mean {near[0]}?" if near else "")
    if error["type"] in ("string_too_short", "too_short", "missing"):
        return _("This needs a value.")
    return str(error["msg"]).removeprefix("Value error, ").rstrip(".") + "."
