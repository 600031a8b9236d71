"""One rule. docs/rules.md describes each key."""

import difflib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    StringConstraints,
    ValidationError,
    model_validator,
)

from approvals.domain.errors import Invalid, Problem
from approvals.domain.evidence.tracing import Origin
from approvals.domain.states import Factor, StepKind, strength
from approvals.domain.text import squeezed
from approvals.policy import conditions, durations, references
from sayso_client.shared import money
from sayso_client.shared.language import gettext as _
from sayso_client.shared.language import gettext_noop
from sayso_client.shared.values import Json, JsonObject, dumps

REVIEWERS = "reviewers"
ANY = "*"
MAX_ROUTES = 5_000
_MAX_VALUE = 10_000
SELECTORS = (StepKind.TOOL, StepKind.NODE, StepKind.ACTION)


def _printable(text: str) -> str:
    text = text.replace("\u00a0", " ")  # As pasted from a document.
    if not text.isprintable():
        words = _("{text} holds a character that cannot be seen.")
        raise ValueError(words.format(text=ascii(text)))
    return text


def _listed(value: Any) -> Any:
    return value.split(",") if isinstance(value, str) else value


def lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def small(value: Json) -> Json:
    if len(dumps(value)) > _MAX_VALUE:
        raise ValueError(_("This value is too long."))
    return value


def _duration(text: str) -> str:
    durations.parse(text)
    return text


def _condition(text: str) -> str:
    conditions.compiled(text)
    return text


def _share(given: Any) -> str | None:
    found = re.fullmatch(r"(\d{1,3}(?:[.,]\d{1,2})?)\s*%", str(given).strip())
    if given is not None and not (found and 0 < float(found[1].replace(",", ".")) <= 100):
        raise ValueError(_("Give a share with its sign, such as 10%."))
    return found and f"{float(found[1].replace(',', '.')):g}%"


def _cap(given: Any) -> int | float | None:
    if given is None:
        return None
    cap = money.parse_major(given, None) if isinstance(given, str) else money.as_decimal(given)
    if cap is None or not 0 < cap < 10**18:
        raise ValueError(_("Give a number above 0."))
    return money.as_json_number(cap)


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2_000)]
Name = Annotated[Text, Field(max_length=150), AfterValidator(_printable)]
Names = Annotated[tuple[Name, ...], BeforeValidator(_listed), Field(max_length=100)]
Duration = Annotated[Text, AfterValidator(_duration)]


class Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class AboutAStep(Strict):
    """An entry of the rule file. It names its step in one of the `SELECTORS`."""

    @model_validator(mode="after")
    def _names_one_step(self) -> Self:
        if sum(getattr(self, selector) is not None for selector in SELECTORS) != 1:
            raise ValueError("Give exactly one of tool, node and action.")
        return self

    def written(self) -> JsonObject:
        return self.model_dump(mode="json", exclude_defaults=True)

    @property
    def kind(self) -> StepKind:
        return next(selector for selector in SELECTORS if getattr(self, selector) is not None)


class Bound(Strict):
    """How far an edit may move a number."""

    only: Annotated[Literal["lower", "raise"] | None, BeforeValidator(lowered)] = None
    min: int | FiniteFloat | None = None
    max: int | FiniteFloat | None = None


class Route(Strict):
    """A table from the value of one field to the groups that approve."""

    by: Name
    to: Annotated[
        dict[Name, Annotated[Names, Field(min_length=1)]],
        Field(min_length=1, max_length=MAX_ROUTES),
    ]

    @model_validator(mode="after")
    def _is_unambiguous(self) -> Self:
        for key, groups in self.to.items():
            other = self._keys[squeezed(key)]
            if {*map(str.casefold, groups)} != {*map(str.casefold, self.to[other])}:
                words = _("{first} and {second} are the same value, but go to different groups.")
                raise ValueError(words.format(first=key, second=other))
        return self

    @cached_property
    def _keys(self) -> dict[str, str]:
        return {squeezed(key): key for key in self.to}

    def value_in(self, args: JsonObject) -> Json:
        value: Json = args
        for part in [self.by] if self.by in args else self.by.split("."):
            value = value.get(part) if isinstance(value, dict) else None
        return int(value) if isinstance(value, float) and value.is_integer() else value

    def key_for(self, args: JsonObject) -> str:
        """Give the table's own spelling of the call's value, if it is listed."""
        value = self.value_in(args)
        return self._keys.get(squeezed(str(value)), "") if type(value) in (str, int) else ""


@dataclass(frozen=True)
class Term:
    """Says, in a key's `Annotated`, which of two values is the stricter.

    A waiting review keeps the stricter when its rule changes, and the audit trail says when a
    change took the other.
    """

    stricter: Callable[[Any, Any], Any]
    """Takes the new value and the old. Of equals, it gives the new."""
    eased: str
    """What people are told when the new value is not that."""


def terms_of(rule: BaseModel) -> Iterator[tuple[str, Term]]:
    for name, field in type(rule).model_fields.items():
        yield from ((name, each) for each in field.metadata if isinstance(each, Term))


def _in_both(new: Names | None, old: Names | None) -> Names | None:
    """None stands for every field."""
    return old if new is None else tuple(name for name in new if old is None or name in old)


def _narrower(new: dict[str, Bound], old: dict[str, Bound]) -> dict[str, Bound]:
    pairs = {name: (old.get(name, bound), bound) for name, bound in (old | new).items()}
    return {
        name: Bound(
            only=pair[0].only or pair[1].only,
            min=max((each.min for each in pair if each.min is not None), default=None),
            max=min((each.max for each in pair if each.max is not None), default=None),
        )
        for name, pair in pairs.items()
    }


FEWER = gettext_noop("It needs fewer approvals, or in an earlier stage.")
CALLERS = gettext_noop("Whoever started the run may now answer its questions.")
_EDITS = gettext_noop("Edits may go further.")
_REPEATS = gettext_noop("It may be repeated without asking.")
_UNSEEN = gettext_noop("It may now be decided in bulk, or with a token.")
_PROOF = Term(partial(max, key=strength), gettext_noop("It asks for less proof of who approves."))
_TIME = Term(
    lambda *both: durations.shortest(both), gettext_noop("A request or its approval lasts longer.")
)


class Rule(AboutAStep):
    name: Name
    agent: Name
    tool: Name | None = None
    node: Name | None = None
    action: Name | None = None
    server: Name | None = None
    when: Annotated[Text, AfterValidator(_condition)] | None = None
    then: Annotated[Literal["review", "allow", "deny"], BeforeValidator(lowered)] = "review"
    groups: Annotated[Names, Field(min_length=1)] = (REVIEWERS,)
    route: Route | None = None
    approvals: Annotated[int, Term(max, FEWER)] = Field(default=1, ge=1, le=10)
    stage: int = Field(default=1, ge=1, le=10)
    confirm: Annotated[Factor | None, BeforeValidator(lowered), _PROOF] = None
    requester_may_approve: bool | None = None
    editable: Annotated[Names | None, Term(_in_both, _EDITS)] = None
    bounds: Annotated[dict[Name, Bound], Term(_narrower, _EDITS)] = {}
    expires_in: Annotated[Duration | None, _TIME] = None
    valid_for: Annotated[Duration | None, _TIME] = None
    escalate_after: Duration | None = None
    escalate_to: Names = ()
    bulk: Annotated[bool, Term(min, _UNSEEN)] = True
    browser_only: Annotated[bool, Term(max, _UNSEEN)] = False
    questions_only: bool = False
    caller_answers: Annotated[bool, Term(min, CALLERS)] = False
    repeatable: Annotated[bool, Term(min, _REPEATS)] = False
    dynamic: bool = False
    spot_check: Annotated[str | None, BeforeValidator(_share)] = None
    daily_cap: Annotated[int | FiniteFloat | None, BeforeValidator(_cap)] = None
    exception_to: Name | None = None

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.is_watched and self.then != "allow":
            raise ValueError(_("spot_check, daily_cap and exception_to are for allow rules."))
        if self.server and self.node:
            raise ValueError("server is for a tool or an action.")
        if bool(self.escalate_after) != bool(self.escalate_to):
            raise ValueError(_("Escalation needs both a time and a group."))
        times = [durations.parse(each) for each in (self.escalate_after, self.expires_in) if each]
        if len(times) == 2 and times[0] >= times[1]:
            raise ValueError(_("Escalation must come before the deadline."))
        if self.questions_only and (self.node is None or self.then != "review"):
            raise ValueError(_("questions_only is for review rules on a node."))
        if self.caller_answers and (self.node is None or self.then != "review"):
            raise ValueError(_("caller_answers is for review rules on a node."))
        if self.caller_answers and (self.bars_requester or self.confirm or self.browser_only):
            words = _("Callers answer alone and with a token, which this rule otherwise forbids.")
            raise ValueError(words)
        return self

    @classmethod
    def read(cls, data: Json) -> Self:
        """Make a rule from what someone wrote, or raise Invalid naming each key at fault."""
        try:
            rule = cls.model_validate(data)
        except ValidationError as error:
            raise invalid(error, [*cls.model_fields, *Route.model_fields]) from None
        # Not in a validator, because a stored rule with such a mistake must still load.
        if why := _fault_in_condition(rule.when or ""):
            raise Invalid.field("when", why)
        return rule

    @property
    def step(self) -> str:
        return str(getattr(self, self.kind))

    @property
    def named_groups(self) -> list[str]:
        routed = (name for names in self.route.to.values() for name in names) if self.route else ()
        return list(dict.fromkeys([*self.groups, *routed, *self.escalate_to]))

    @property
    def only_denies(self) -> bool:
        """Whether it has no condition, which could err, and no option, which could ease a step."""
        return self.then == "deny" and self.written().keys() == {"name", "agent", "then", self.kind}

    @property
    def is_watched(self) -> bool:
        """Whether each call that it allows is counted, and may suspend it."""
        return bool(self.spot_check or self.daily_cap or self.exception_to)

    @property
    def check_rate(self) -> float:
        return float(self.spot_check.rstrip("%")) / 100 if self.spot_check else 0

    @property
    def takes_exceptions(self) -> bool:
        """No `allow` gets round a rule that asks for more than one person's word."""
        is_one_word = self.approvals == self.stage == 1 and not self.confirm
        return self.then == "review" and is_one_word

    @property
    def bars_requester(self) -> bool:
        stated = self.requester_may_approve
        return self.approvals > 1 if stated is None else not stated

    def is_about(self, call: conditions.Subject) -> bool:
        if call.is_around and self.step != call.name:
            return False
        return self.covers(call.agent, call.kind, call.name) and self.server in (None, call.server)

    def covers(self, agent: str, kind: StepKind, name: str) -> bool:
        """Whether the rule is about this step, whatever its condition says."""
        is_asked_within = kind == StepKind.QUESTION and name.startswith(f"{self.step}/")
        if self.agent not in (ANY, agent) or not (self.step in (ANY, name) or is_asked_within):
            return False
        if kind == StepKind.QUESTION:
            return self.kind == StepKind.NODE and self.then != "allow"
        # What a graph asks about by itself is usually a tool call, so tool rules reach it too.
        is_tool_call = (self.kind, kind) == (StepKind.TOOL, StepKind.ACTION)
        return (self.kind == kind or is_tool_call) and not self.questions_only


class SuspendedRule(Rule):
    """An `allow` that sends its calls to people, until an admin restores it."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rule) and self.written() == other.written()


def _fault_in_condition(source: str) -> str:
    for named in references.origins_in(source):
        if named.strip().lower() not in list(Origin):
            return _("An origin is one of: {choices}.").format(choices=", ".join(Origin))
    for kind, arguments in references.totals_in(source):
        if len(arguments) != (3 if kind == "sum" else 2):
            example = '"amount", "payee", "24h"' if kind == "sum" else '"payee", "24h"'
            return _("Write the total like {example}.").format(example=f"recent_{kind}({example})")
        try:
            if (window := arguments[-1]) is not None:
                durations.parse(window)
        except ValueError as error:
            return str(error)
    return ""


def invalid(error: ValidationError, keys: list[str]) -> Invalid:
    """Word pydantic's findings. `keys` are those that a misspelt one may have meant."""
    return Invalid(_problem(each, keys) for each in error.errors())


def _problem(error: Any, keys: list[str]) -> Problem:
    path = error["loc"]
    if path[:1] == ("bounds",):
        path = path[:3]  # Pydantic adds the name of each member of a union, which nobody wrote.
    if error["type"] == "extra_forbidden":
        near = difflib.get_close_matches(str(error["loc"][-1]).lower(), keys, n=1)
        hint = f" Did you mean {near[0]}?" if near else ""
        return Problem(path, f"There is no such key.{hint}")
    if error["type"] in ("string_too_short", "too_short", "missing"):
        return Problem(path, _("This needs a value."))
    return Problem(path, str(error["msg"]).removeprefix("Value error, ").rstrip(".") + ".")
