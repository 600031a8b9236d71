"""Numbers in arguments. JSON has no decimal type, so exact ones travel as text."""

import re
from decimal import Decimal

from sayso_client.shared import money
from sayso_client.shared.schema_walk import Path, transform
from sayso_client.shared.values import Json, JsonObject


def _is_numeric(described: list[JsonObject]) -> bool:
    """Whether these schemas say that a value is a number, even where it is written as text."""
    for each in described:
        kinds = each["type"] if type(each.get("type")) is list else [each.get("type")]
        if "number" in kinds or money.KEYWORD in each or each.get("format") == "decimal":
            return True
    return False


def with_numbers(value: Json, schema: JsonObject | None) -> Json:
    """Give the value with each decimal that is written as text turned into a `Decimal`."""

    def read(path: Path, part: Json, described: list[JsonObject]) -> Json:
        number = money.as_decimal(part) if isinstance(part, str) else None
        return number if number is not None and _is_numeric(described) else part

    return transform(value, schema, read)


def is_number(value: Json) -> bool:
    return type(value) in (int, float, Decimal)


def only_numbers_differ(before: Json, after: Json) -> bool:
    if isinstance(before, dict) and isinstance(after, dict) and before.keys() == after.keys():
        return all(only_numbers_differ(before[name], after[name]) for name in before)
    if isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        return all(map(only_numbers_differ, before, after))
    is_same = type(before) is type(after) and before == after
    return is_same or (is_number(before) and is_number(after))


def read_alike(written: Json, parsed: Json) -> bool:
    """Whether the two differ at most as "5" does from 5, which nobody reading them could tell."""
    if isinstance(written, dict) and isinstance(parsed, dict) and written.keys() == parsed.keys():
        return all(read_alike(written[name], parsed[name]) for name in written)
    if isinstance(written, list) and isinstance(parsed, list) and len(written) == len(parsed):
        return all(map(read_alike, written, parsed))
    if type(written) is type(parsed):
        return bool(written == parsed)
    texts = [each for each in (written, parsed) if type(each) is str]
    is_padded = any(re.match(r"\s*[+-]?0\d", each) for each in texts)
    number = money.as_decimal(written)
    return number is not None and number == money.as_decimal(parsed) and not is_padded
