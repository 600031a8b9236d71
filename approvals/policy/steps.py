"""What an admin says about a step whose code says nothing. docs/policy.md describes each key."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator

from approvals.domain import summaries
from approvals.domain.code import KEYWORD as CODE
from approvals.domain.code import LANGUAGES
from approvals.domain.states import StepKind
from approvals.policy.described import Answers
from approvals.policy.rule import (
    ANY,
    AboutAStep,
    Name,
    Names,
    Rule,
    Strict,
    Text,
    invalid,
    lowered,
    small,
)
from sayso_client.shared import money, schemas
from sayso_client.shared.language import gettext as _
from sayso_client.shared.values import Json, JsonObject, digest

MAX_CHOICES = 12
_ADDED = "x-described"
"""The JSON Schema keyword that lists what an admin's description has added to a field."""
_SECRET = {"$ref": "#/$defs/sayso-secret"}
_ALL_SECRET = {"format": "password", "items": _SECRET, "additionalProperties": _SECRET}


def _currency(text: str) -> str:
    if (code := money.currency_code(text)) is None:
        raise ValueError(_("Enter a currency's code, such as EUR."))
    return code


def _language(text: str) -> str:
    if text.lower() not in LANGUAGES:
        known = ", ".join(dict.fromkeys(LANGUAGES.values()))
        raise ValueError(_("Enter one of: {choices}.").format(choices=known))
    return LANGUAGES[text.lower()]


Language = Annotated[Name, AfterValidator(_language)]


class Amount(Strict):
    currency: Annotated[Name, AfterValidator(_currency)] | None = None
    currency_field: Name | None = None
    units: Annotated[Literal["major", "minor"] | None, BeforeValidator(lowered)] = None

    @model_validator(mode="after")
    def _has_one_currency(self) -> Self:
        if (self.currency is None) == (self.currency_field is None):
            raise ValueError("Give either currency or currency_field.")
        return self

    def mark(self, field: JsonObject) -> JsonObject:
        """With no units, a field of whole numbers is in minor ones, as with `Money`."""
        units = self.units or ("minor" if field.get("type") == "integer" else "major")
        return {**self.model_dump(exclude_none=True), money.UNITS: units}


class Choice(Strict):
    label: Name
    value: Annotated[Any, AfterValidator(small)]

    @property
    def key(self) -> str:
        """What its button sends, so that it never stands for anything but what was shown."""
        return digest([self.label, self.value])


class StepDescription(AboutAStep):
    agent: Name
    tool: Name | None = None
    node: Name | None = None
    action: Name | None = None
    summary: Annotated[Text, Field(max_length=200)] | None = None
    money: Annotated[dict[Name, Amount], Field(max_length=100)] = {}
    secret: Names = ()
    code: Annotated[dict[Name, Language], Field(max_length=100)] = {}
    choices: Annotated[tuple[Choice, ...], Field(max_length=MAX_CHOICES)] = ()
    answers: Answers | None = None
    varies: Names = ()
    once_per: Names | None = None
    source: bool = False
    repeatable: bool = False
    dynamic: bool = False

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if ANY in (self.agent, self.name):
            raise ValueError("A description is of one step of one agent, so it takes no *.")
        if both := self.money.keys() & set(self.secret):
            raise ValueError(f"{min(both)} cannot be both money and secret.")
        if len({each.label.casefold() for each in self.choices}) < len(self.choices):
            raise ValueError(_("Two choices have the same label."))
        if self.answers and self.action:
            raise ValueError("answers is for a node or a tool that calls interrupt().")
        if self.source and not self.node:
            raise ValueError("source is for a node. What a tool returns needs no such mark.")
        if both := self.money.keys() & set(self.varies):
            raise ValueError(_("{field} is money, so it cannot vary.").format(field=min(both)))
        return self

    @classmethod
    def read(cls, data: Json) -> Self:
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            keys = [*cls.model_fields, *Amount.model_fields, *Choice.model_fields]
            keys += Answers.model_fields
            raise invalid(error, keys) from None

    @property
    def name(self) -> str:
        return str(getattr(self, self.kind))

    @property
    def identity(self) -> tuple[str, bool, str]:
        """A tool and an action of one name are one step, as they are to a rule."""
        return self.agent, self.kind == StepKind.NODE, self.name

    @property
    def is_empty(self) -> bool:
        return self == self.emptied()

    @property
    def fields(self) -> list[str]:
        """Every field that it names."""
        currencies = filter(None, (each.currency_field for each in self.money.values()))
        shown = summaries.PLACEHOLDER.findall(self.summary or "")
        sent = self.answers.fields if self.answers else []
        named = [*shown, *self.money, *currencies, *self.secret, *self.code, *sent, *self.varies]
        named += [name.partition(".")[0] for name in self.once_per or ()]
        return list(dict.fromkeys(named))

    def emptied(self) -> Self:
        return self.model_validate(self._where())

    def as_rule(self) -> Rule:
        return Rule.model_validate({"name": self.name, **self._where()})

    def _where(self) -> JsonObject:
        return {"agent": self.agent, self.kind.value: self.name, "dynamic": self.dynamic}

    def marked(self, schema: JsonObject | None, given: Iterable[str] = ()) -> JsonObject:
        """Add its marks to the fields that the schema has, or that are `given`.

        An amount that the code marks keeps that mark, since the code knows what it pays.
        """
        schema = without_marks(schema or {})
        outlined, fields = schemas.outlined_fields(schema), schemas.properties(schema)
        known = {*outlined, *given}
        added: dict[str, JsonObject] = {}
        for name in known & self.money.keys():
            if money.KEYWORD not in (field := outlined.get(name, {})):
                added[name] = {money.KEYWORD: self.money[name].mark(field)}
        for name in known & self.code.keys() - added.keys():
            added[name] = {CODE: self.code[name]}
        for name in known & set(self.secret):
            own = fields.get(name, {})
            is_plain = outlined.get(name, {}).get("type") == "string" and "format" not in own
            inside = {"allOf": [*own.get("allOf", ()), _SECRET]}
            added[name] = {"format": "password"} if is_plain else inside
            if not is_plain:
                schema |= {"$defs": {**schema.get("$defs", {}), "sayso-secret": _ALL_SECRET}}
        for name, marks in added.items():
            fields[name] = {**fields.get(name, {}), **marks, _ADDED: list(marks)}
        return {**schema, "properties": fields} if added else schema


def without_marks(schema: JsonObject) -> JsonObject:
    """Give the schema as its author wrote it."""

    def bare(field: JsonObject) -> JsonObject:
        added = field[_ADDED] if isinstance(field[_ADDED], list) else []
        kept = {key: value for key, value in field.items() if key not in (_ADDED, *added)}
        own = [each for each in field.get("allOf", ()) if each != _SECRET]
        return kept | ({"allOf": own} if own else {})

    marked = {n: bare(field) for n, field in schemas.properties(schema).items() if _ADDED in field}
    return {**schema, "properties": schema["properties"] | marked} if marked else {**schema}


def description_of(
    descriptions: Iterable[StepDescription], kind: StepKind, name: str
) -> StepDescription | None:
    """A question comes from a node or, where it is posted, under an action's name.

    An action comes from a tool or, if `answers` made it of a question, from a node.
    """
    is_node = kind in (StepKind.NODE, StepKind.QUESTION)
    named = [each for each in descriptions if each.name == name]
    for each in named:
        if (each.kind == StepKind.NODE) == is_node:
            return each
    for each in named:
        if kind == StepKind.QUESTION or (kind == StepKind.ACTION and each.answers):
            return each
    return None
