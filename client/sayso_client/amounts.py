"""The annotation that makes a number an amount of money."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from babel.numbers import is_currency
from pydantic import GetJsonSchemaHandler

from sayso_client.shared.money import KEYWORD, UNITS


@dataclass(frozen=True)
class Money:
    """Marks an amount, so that reviewers see and type €129.00.

    An `int` is in minor units, 12900. A `Decimal` or a `float` is in major units, 129.00.

    Name the currency, `Annotated[int, Money("EUR")]`, or the argument that holds it,
    `Annotated[int, Money(currency_field="currency")]`.
    """

    currency: str | None = None
    _: KW_ONLY
    currency_field: str | None = None

    def __post_init__(self) -> None:
        if (self.currency is None) == (self.currency_field is None):
            raise TypeError("Money takes either a currency or a currency_field.")
        if self.currency is not None and not is_currency(self.currency.upper()):
            raise ValueError(f"{self.currency!r} is not an ISO 4217 currency code.")

    def __get_pydantic_json_schema__(self, core: Any, handler: GetJsonSchemaHandler) -> Any:
        marker = {name: value for name, value in vars(self).items() if value}
        schema = handler(core)
        types = {each.get("type") for each in _options(schema)}
        if "number" in types:
            marker[UNITS] = "major"
        return {**schema, KEYWORD: marker}


def _options(schema: Any) -> list[Any]:
    return [schema, *(each for option in schema.get("anyOf", ()) for each in _options(option))]
