"""Choosing the control for a value: how it is shown in a form, and how typing is read back."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

from django import forms
from django.utils.translation import gettext as _

from approvals.domain import code
from sayso_client.shared import annotations, money, schemas, secrets, validation, values
from sayso_client.shared.values import Json, JsonObject

MISSING: Json = object()
"""Stands for a field that has no value, which is not the same as null."""

_AMOUNT_NAME = re.compile(r"amount|total|price|(?<![a-z])(cost|fee)s?\b|(cost|fee)$", re.IGNORECASE)
_LONG_TEXT = 32
"""What a one-line box shows on a phone. Anything longer wraps, so that none of it is hidden."""
_NUMBER_BOX = forms.TextInput({"inputmode": "decimal", "class": "short"})


@dataclass(frozen=True)
class Control:
    widget: forms.Widget
    text: str
    """The value as the form first shows it."""
    read: Callable[[str, Json], Json]
    """Take what was typed and the sibling values. Raise ValueError with a message for people."""
    hint: str = ""
    is_text: bool = False
    is_money: bool = False


def control_for(schema: JsonObject, value: Json, siblings: Json, name: str = "") -> Control:
    blank = value is MISSING or value is None
    kind = schema.get("type") or (None if blank else schemas.infer(value)["type"])
    if schema.get(annotations.MESSAGES):
        return _message(value)
    options = [True, False] if kind == "boolean" else schema.get("enum")
    if options or "const" in schema:
        return _choice(options or [schema["const"]], value, optional=bool(schema.get("nullable")))
    if secrets.is_secret(schema):
        return _secret(blank=blank or value == "")
    if money.KEYWORD in schema and kind in ("integer", "number", "string"):
        currency = money.currency_of(schema, siblings)
        amount = money.in_major_units(value, schema, currency) if currency else None
        if blank or amount is not None:
            text = "" if amount is None else money.plain_major(amount, currency or "")
            as_text = kind == "string" or _is_decimal(schema, value)
            return _money(schema, text, currency, as_text=as_text)
    if kind == "number" and _is_decimal(schema, value) and money.as_decimal(value) is not None:
        return _decimal(value, name)
    if kind in ("integer", "number") and (blank or type(value) in (int, float)):
        text = "" if blank else money.plain_number(value)
        if _AMOUNT_NAME.search(name):
            return Control(_NUMBER_BOX, text, _read_amount)
        return Control(_NUMBER_BOX, text, lambda typed, siblings: read_number(typed))
    if kind == "string" and (blank or isinstance(value, str)):
        text = "" if blank else value
        is_code = code.language_of(name, text, schema, siblings)
        return _code(text) if is_code else _text(schema, text)
    if kind == "array" and _fits_lines(schema, [] if blank else value):
        text = "" if blank else "\n".join(value)
        is_marked = schema.get("items", {}).get("format") == "email"
        split = _addresses if is_marked or name in ("to", "cc", "bcc") else _lines
        box = _textarea(text, {"class": "snug"})
        return Control(box, text, split, hint=_("One per line."), is_text=True)
    return json_control(value)


def json_control(value: Json) -> Control:
    text = "" if value is MISSING else values.dumps(value, indent=2)
    widget = _textarea(text, {"class": "code", "spellcheck": "false"})
    return Control(
        widget, text, lambda text, siblings: values.loads(text), hint=_("Written as JSON.")
    )


def _message(conversation: Json) -> Control:
    """A chat agent's input is a plain text box."""
    match conversation:
        case [{"content": str(text)}] | str(text):
            pass
        case _:
            text = ""
    return Control(
        _textarea(text), text, lambda typed, siblings: [{"role": "user", "content": typed}]
    )


def _choice(options: list[Json], value: Json, *, optional: bool) -> Control:
    def label(option: Json) -> str:
        if isinstance(option, bool):
            return _("Yes") if option else _("No")
        return option if isinstance(option, str) else values.dumps(option)

    blank = value is MISSING or (value is None and None not in options)
    by_text = {values.dumps(option): option for option in [*options, *([] if blank else [value])]}

    def read(text: str, siblings: Json) -> Json:
        if text not in by_text:
            raise ValueError(_("Choose one of the options."))
        return by_text[text]

    choices = [(text, label(option)) for text, option in by_text.items()]
    widget: forms.Widget
    if len(choices) <= 3 and not optional:
        widget = forms.RadioSelect({"class": "choices"}, choices)
    else:
        widget = forms.Select(choices=[("", _("Choose…"))] * (blank or optional) + choices)
    return Control(widget, "" if blank else values.dumps(value), read)


def _secret(*, blank: bool) -> Control:
    widget = forms.PasswordInput({"autocomplete": "new-password"}, render_value=True)
    hint = "" if blank else _("Leave it as it is to keep it.")
    return Control(
        widget, "" if blank else secrets.MASK, lambda text, siblings: text, hint, is_text=True
    )


def _is_decimal(schema: JsonObject, value: Json) -> bool:
    """A `Decimal` is stored as text, and an edit keeps it so."""
    return schema.get("format") == "decimal" and type(value) not in (int, float)


def _decimal(value: str, name: str) -> Control:
    def read(text: str, siblings: Json) -> str:
        if _AMOUNT_NAME.search(name):
            return f"{money.parse_major(text, _currency_beside(siblings)):f}"
        return str(read_number(text))

    return Control(_NUMBER_BOX, value, read)


def _money(schema: JsonObject, text: str, currency: str | None, *, as_text: bool) -> Control:
    def read(text: str, siblings: Json) -> Json:
        if (typed_in := money.currency_of(schema, siblings)) is None:
            raise ValueError(_("Give a known currency code, such as EUR, for this amount."))
        amount = money.parse_field(text, schema, typed_in)
        return str(amount) if as_text else money.as_json_number(amount)

    hint = _("In {currency}.").format(currency=currency) if currency else ""
    return Control(_NUMBER_BOX, text, read, hint, is_money=True)


def _read_amount(text: str, siblings: Json) -> int | float:
    """Read a number that is named like money, though nothing says in which unit it is."""
    return money.as_json_number(money.parse_major(text, _currency_beside(siblings)))


def _currency_beside(siblings: Json) -> str | None:
    return money.currency_code(siblings.get("currency")) if isinstance(siblings, dict) else None


def _addresses(text: str, siblings: Json) -> list[str]:
    """People paste them with commas, too. A display name may hold one, in quotes."""
    return [each.strip() for each in re.findall(r'(?:"[^"\n]*"|[^,;\n])+', text) if each.strip()]


def read_number(text: str) -> int | float:
    text = text.strip().replace("\u2212", "-")
    if re.fullmatch(rf"[+-]?\d{{1,{values.MAX_DIGITS}}}", text):
        return int(text)
    found = re.fullmatch(r"([+-]?[1-9]\d{0,2})([.,])(\d{3})", text)
    if found and found[2] != money.decimal_mark():
        raise ValueError(money.doubt_about(found[2], found[1], found[3], decimals=3))
    is_decimal = re.fullmatch(r"[+-]?\d*[.,]?\d+([eE][+-]?\d+)?", text)
    if not is_decimal or not math.isfinite(number := float(text.replace(",", "."))):
        raise ValueError(_("Enter a number without thousands marks, such as 1250 or 12.5."))
    return number


def _code(value: str) -> Control:
    """White space is part of it, and so are the line ends that a browser would rewrite."""
    ending = "\r\n" if value.count("\r\n") == value.count("\n") > 0 else "\n"
    box = _textarea(value, {"class": "code", "spellcheck": "false", "autocapitalize": "off"})
    return Control(box, value, lambda text, siblings: text.replace("\n", ending), is_text=True)


def _text(schema: JsonObject, value: str) -> Control:
    form = schema.get("format")
    if form == "multiline" or len(value) > _LONG_TEXT or re.search(r"[\r\n]", value):
        box = _textarea(value, None if form == "multiline" or "\n" in value else {"class": "snug"})
        return Control(box, value, lambda text, siblings: text, is_text=True)
    widget = forms.TextInput({"inputmode": "email"} if form == "email" else {})
    is_date = re.fullmatch(r"[12]\d{3}-\d\d-\d\d", value) and validation.fits(
        value, {"format": "date"}
    )
    if (form == "date" and not value) or (form in (None, "date") and is_date):
        widget = forms.TextInput({"type": "date", "class": "short"})
    return Control(widget, value, lambda text, siblings: text.strip(), is_text=True)


def _fits_lines(schema: JsonObject, items: Json) -> bool:
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        return False
    declared = schema.get("items", {}).get("type")
    holds_text = declared == "string" or (declared is None and bool(items))
    return holds_text and _lines("\n".join(items), None) == items


def _lines(text: str, siblings: Json) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def _textarea(text: str, attrs: dict[str, str] | None = None) -> forms.Textarea:
    rows = sum(1 + len(line) // 60 for line in text.split("\n"))
    return forms.Textarea({"rows": min(max(rows + 1, 4), 20), **(attrs or {})})
