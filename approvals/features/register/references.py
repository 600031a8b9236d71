"""Finding the provider's own reference in what a step gave back."""

import re
from contextlib import suppress

from approvals.domain.evidence.leaves import Leaf, is_langchain_message, leaves_in
from sayso_client.shared import values
from sayso_client.shared.values import Json

_LONGEST = 200
_NAMES = [
    re.compile(r"(.+_)?(reference|ref|confirmation)_?(id|number|code)?", re.IGNORECASE),
    re.compile("id", re.IGNORECASE),
    re.compile(r".+(_id|Id|ID|_number|Number|_no)|(?i:[su]?uid|sid|txn?(id|_hash)?|receipt)"),
]
"""The likeliest first."""
_WORD = re.compile(r"[\w#][\w./:@#-]{2,200}\w")
_CODE = re.compile(r"#\d+|(?=.*\d)[A-Za-z][\w/-]+|[0-9a-f]{8}-[0-9a-f-]{27}")
"""Unlike a date or an amount, it starts with a letter."""
_AN_AMOUNT = re.compile(r"[A-Z]{3}\d{1,4}")


def reference_in(result: Json, args: Json) -> str:
    """A value that only repeats an argument, such as the order's number, is not the provider's."""
    if isinstance(result, str) and result.startswith(("{", "[")):
        with suppress(ValueError):
            result = values.loads(result)
    given = {str(leaf.value) for leaf in leaves_in(args, None)}
    return (_named_in(result, given) or _written_in(result, given))[:_LONGEST]


def _named_in(result: Json, given: set[str]) -> str:
    if is_langchain_message(result):
        return ""  # Its id is LangChain's.
    if isinstance(result, list):
        return next(filter(None, (_named_in(each, given) for each in result[:5])), "")
    if not isinstance(result, dict):
        is_code = type(result) in (str, int) and re.fullmatch(r"\S*\d\S*", str(result)[:_LONGEST])
        return str(result) if is_code else ""
    own = {n: str(v) for n, v in result.items() if type(v) in (str, int) and str(v) not in given}
    named = (value for pattern in _NAMES for name, value in own.items() if pattern.fullmatch(name))
    nested = (_named_in(each, given) for each in result.values() if isinstance(each, dict))
    return next(named, "") or next(filter(None, nested), "")


def _written_in(result: Json, given: set[str]) -> str:
    """Many steps answer in a sentence, such as "Sent as tr_123"."""
    leaves = (each for each in leaves_in(result, None)[:50] if not _is_a_messages_id(each))
    texts = (leaf.value for leaf in leaves if isinstance(leaf.value, str))
    words = (word for text in texts for word in _WORD.findall(text[:1_000]))
    codes = (word for word in words if _CODE.fullmatch(word) and not _AN_AMOUNT.fullmatch(word))
    return next((c for c in codes if not any(c.lstrip("#") in each for each in given)), "")


def _is_a_messages_id(leaf: Leaf) -> bool:
    return is_langchain_message(leaf.siblings) and leaf.path[-1] != "content"
