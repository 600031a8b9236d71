"""The annotation that makes an integer an amount of money."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from babel.numbers import is_currency
from pydantic import GetJsonSchemaHandler

from approvals.domain.money import KEYWORD


@dataclass(frozen=True)
class Money:
    """Marks an `int` of minor units, so that reviewers see and type €129.00 for 12900.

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
        return {**handler(core), KEYWORD: marker}
