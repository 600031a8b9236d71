"""What matters of a call here: its amount, and whether its step is still the same step."""

import re
from dataclasses import dataclass, field
from decimal import Decimal

from approvals.domain.evidence.leaves import Kind, leaves_in
from approvals.domain.fingerprints import fingerprint
from approvals.domain.message_codes import MessageCode
from approvals.domain.previews import amount_fields
from approvals.policy.steps import without_marks
from sayso_client.shared import money, numbers, schemas
from sayso_client.shared.values import JsonObject, digest

_WORDING = re.compile(r"note|memo|reason|comment|message|description|subject|body|text|summary")


@dataclass(frozen=True)
class Unit:
    field: str
    currency_field: str = ""
    currency: str = ""


@dataclass(frozen=True)
class Amount:
    unit: Unit
    value: Decimal | None
    """None where there is money in the call that one limit could not bound."""


def amount_in(args: JsonObject, schema: JsonObject, outline: JsonObject) -> Amount | None:
    """Give None for a call that has nothing to do with money."""
    fields = schemas.properties(outline)
    names = amount_fields(list({**fields, **args}), fields)
    is_nested = any(isinstance(value, dict | list) for value in args.values())
    inner = leaves_in(args, schema) if is_nested else []
    if len(names) > 1 or any(each.kind == Kind.AMOUNT and len(each.path) > 1 for each in inner):
        return Amount(Unit(""), None)
    if not names:
        return None
    mark, value = fields.get(names[0], {}).get(money.KEYWORD), args.get(names[0])
    if isinstance(value, str):
        value = numbers.with_numbers(args, schema)[names[0]]
    beside = str(mark.get("currency_field") or "currency") if isinstance(mark, dict) else "currency"
    unit = Unit(names[0], beside, str(args[beside])) if beside in args else Unit(names[0])
    number = money.as_decimal(value) if numbers.is_number(value) else None
    return Amount(unit, number if number is not None and 0 <= number < 10**18 else None)


def key_of(args: JsonObject, schema: JsonObject) -> str:
    """It stays the same when the call is only put in other words."""
    facts = [
        [each.pointer, each.normal]
        for each in leaves_in(args, schema)
        if each.kind != Kind.OTHER
        or not isinstance(each.value, str)
        or not (_WORDING.search(each.field.lower()) or " " in each.value.strip())
    ]
    return digest(sorted(facts))


@dataclass(frozen=True)
class Shape:
    fingerprint: str
    fields: frozenset[tuple[str, str]] | None
    """Their names and types, if nothing was declared and the schema was made from the values."""

    @classmethod
    def of(cls, schema: JsonObject, args: JsonObject) -> "Shape":
        bare, inferred = without_marks(schema), schemas.infer(args)
        types = {n: field.get("type") for n, field in schemas.properties(inferred).items()}
        own = {n: field.keys() - {"readOnly"} for n, field in schemas.properties(bare).items()}
        is_inferred = own.keys() == args.keys() and all(
            k <= {"type", "properties"} for k in own.values()
        )
        fields = frozenset((n, "number" if t == "integer" else t) for n, t in types.items() if t)
        return cls(fingerprint(bare), fields if is_inferred else None)


@dataclass
class Step:
    """What a step's calls have been like since it last changed."""

    shape: Shape | None = None
    model: str = ""
    fields: set[tuple[str, str]] = field(default_factory=set)

    def meet(self, shape: Shape, model: str) -> MessageCode | None:
        """Take in the next call, and say how it shows a change."""
        before, why = self.shape, None
        # With no declared schema, a field that is left out, or whole this time, is no change.
        is_alike = before and before.fields is not None and shape.fields is not None
        is_known = is_alike and (shape.fields or set()) <= self.fields
        if before and before.fingerprint != shape.fingerprint and not is_known:
            why = MessageCode.SCHEMA_CHANGED
        elif model and self.model and model != self.model:
            why = MessageCode.MODEL_CHANGED
        self.shape, self.model = shape, model or self.model
        self.fields |= shape.fields or set()
        return why
