"""Recognising an email or a payment among an action's arguments.

Each names the fields that it shows, so that the page can list all the others beside it.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Context, Decimal

from sayso_client.shared import money, schemas
from sayso_client.shared.values import MAX_DIGITS, Json, JsonObject

KEYWORD = "x-preview"
"""The JSON Schema keyword that chooses a preview: `{kind}`, and a field's name for each part."""

_EMAIL = {
    "sender": ("from", "sender", "from_email"),
    "to": ("to", "recipient", "recipients", "to_email"),
    "cc": ("cc",),
    "bcc": ("bcc",),
    "subject": ("subject",),
    "body": ("body", "text", "content", "message"),
    "html": ("html", "html_body", "body_html"),
}
_AMOUNT = re.compile(r"(?i:(^|_)(amount|total|price|cost|fee|importe|monto)(_|$))|[a-z]Amount")
_EXACT = Context(prec=1_000)
_PAYEES = ("payee", "recipient", "to", "vendor", "beneficiary")


@dataclass(frozen=True)
class Payment:
    amount: Decimal
    currency: str
    is_exact: bool
    """False if nothing says that the number is money, so that it may be in cents or in euros."""
    fields: dict[str, str]

    @property
    def unsaid_currency(self) -> str:
        """Its code, unless the amount is written with it already, as in "40,00 GBP"."""
        return "" if self.is_exact and self.currency in str(self) else self.currency

    @property
    def padded(self) -> Decimal:
        """With at least its currency's decimal places."""
        return (
            _EXACT.add(self.amount, money.major(0, self.currency)) if self.is_exact else self.amount
        )

    def stored(self) -> list[Json]:
        return [f"{self.amount:f}", self.currency, self.is_exact]

    @classmethod
    def from_stored(cls, stored: list[Json]) -> "Payment":
        amount, currency, is_exact = stored
        return cls(Decimal(amount), currency, is_exact, {})

    def __str__(self) -> str:
        if self.is_exact:
            return money.show_major(self.amount, self.currency)
        return f"{money.plain_number(self.amount)} {self.currency}".strip()


def email_in(args: Json, schema: JsonObject | None) -> dict[str, str] | None:
    """Give the field that holds each part, if this is an email."""
    if (chosen := _chosen(args, schema, "email")) is None:
        return None
    parts: dict[str, str] = {}
    for part, usual in _EMAIL.items():
        name = _field(args, chosen, part, usual)
        may_be_list = part in ("to", "cc", "bcc") and _is_text_list(args.get(name))
        if name and name not in parts.values() and (isinstance(args[name], str) or may_be_list):
            parts[part] = name
    is_whole = {"to", "subject"} <= parts.keys() and {"body", "html"} & parts.keys()
    return parts if is_whole or (chosen and "to" in parts) else None


def payment_in(args: Json, schema: JsonObject | None) -> Payment | None:
    if (chosen := _chosen(args, schema, "payment")) is None:
        return None
    described = schemas.outlined_fields(schema)
    marked = [name for name in args if money.KEYWORD in described.get(name, {})]
    name = _field(args, chosen, "amount", marked if len(marked) == 1 else ("amount", "total"))
    if (number := money.as_decimal(args.get(name))) is None or number.adjusted() >= MAX_DIGITS:
        return None
    fields = {"amount": name}
    if (payee := _field(args, chosen, "payee", _PAYEES)) and isinstance(args[payee], str):
        fields["payee"] = payee
    currency = money.currency_of(field := described.get(name, {}), args)
    if currency and (amount := money.in_major_units(args[name], field, currency)) is not None:
        return Payment(amount, currency, True, fields)
    code = money.currency_code(args.get(_field(args, chosen, "currency", ["currency"])))
    return Payment(number, code or "", False, fields) if code or chosen else None


def amount_fields(names: Iterable[str], fields: Mapping[str, JsonObject]) -> list[str]:
    """Give those that are marked as money or, with none, those that are named like it."""
    marked = [name for name in names if money.KEYWORD in fields.get(name, {})]
    return marked or [name for name in names if _AMOUNT.search(name)]


def totals(payments: Iterable[Payment]) -> list[Payment]:
    """Add up each currency, keeping apart negative amounts and those whose unit is not stated."""
    sums: dict[tuple[str, bool, bool], Decimal] = {}
    for each in payments:
        key = (each.currency, each.is_exact, each.amount < 0)
        sums[key] = _EXACT.add(sums.get(key, Decimal()), each.amount)
    return [Payment(total, code, exact, {}) for (code, exact, _), total in sorted(sums.items())]


def _chosen(args: Json, schema: JsonObject | None, kind: str) -> JsonObject | None:
    """Give the author's choice of fields, which may be empty, or None for another kind."""
    chosen = (schema or {}).get(KEYWORD)
    if not isinstance(args, dict) or (isinstance(chosen, dict) and chosen.get("kind") != kind):
        return None
    return chosen if isinstance(chosen, dict) else {}


def _field(args: JsonObject, chosen: JsonObject, part: str, usual: Iterable[str]) -> str:
    names = [chosen[part]] if isinstance(chosen.get(part), str) else usual
    return next((name for name in names if name in args), "")


def _is_text_list(value: Json) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)
