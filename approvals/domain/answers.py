"""What an answer to a question amounts to, as far as that can be told from its value."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from approvals.domain import questions
from approvals.domain.search import folded
from sayso_client.shared import numbers
from sayso_client.shared.values import Json, JsonObject

REASON = "$reason"
"""In a description's answer, this stands for the reviewer's reason."""

# Without accents. These only fill in forms and raise doubts, so a missing language is safe.
_YES = re.compile(
    r"y|yes|ok|okay|true|approved?|accept(ed)?|confirm(ed)?|continue|proceed"
    r"|si|vale|aprobar|aprobado|aceptar|confirmar|continuar|ja|oui|sim|да|はい|是"
)
_NO = re.compile(
    r"(no|nope|not|never|don'?t|do not|reject(ed)?|den(y|ied)|refused?|declined?|cancel(led)?|stop"
    r"|abort|false|nunca|falso|rechaz(ar|o|ado)|denegar|denegado|cancela(r|do)?"
    r"|nein|non|nao|nee|нет|いいえ|否)\b.*|n|0",
    re.DOTALL,
)


def reads_as_yes(text: Json) -> bool:
    return isinstance(text, str) and bool(_YES.fullmatch(_bare(text)))


def reads_as_no(text: Json) -> bool:
    return isinstance(text, str) and bool(_NO.fullmatch(_bare(text)))


def is_plain_no(answer: Json) -> bool:
    """For labels and filters. No gate depends on it."""
    parts = list(answer.values()) if isinstance(answer, dict) else [answer]
    says_yes = any(each is True or reads_as_yes(each) for each in parts)
    return not says_yes and any(each is False or reads_as_no(each) for each in parts)


def changes_payload(answer: Json, payload: Json, words: Collection[str] = ()) -> bool:
    """Whether the answer may put another value in the place of one that was asked about.

    Nothing says how the agent uses it, so whatever could be an amount or a payee counts.
    `words` are those that the agent's code compares the answer with.
    """
    asked: defaultdict[str, list[Json]] = defaultdict(list)
    for name, value in _fields("", payload):
        asked[name].append(value)
    own_numbers = [v for values in asked.values() for v in values if numbers.is_number(v)]

    def changes(name: str | None, value: Json) -> bool:
        if isinstance(value, dict):
            return any(changes(*item) for item in value.items())
        if name is not None and name in asked:
            return not all(numbers.read_alike(value, each) for each in asked[name])
        if isinstance(value, list):
            return any(changes(name, item) for item in value)
        if value is None or isinstance(value, bool):
            return False
        if not isinstance(value, str):
            return own_numbers != [value]
        if not value or value in words or reads_as_yes(value):
            return False
        # Under a name of its own, plain prose is a note. Alone, it may replace a text.
        return bool(re.search(r"[\d@/]", value)) or (name is None and not reads_as_no(value))

    return changes(None, answer)


def is_plain_yes(answer: Json, payload: Json) -> bool:
    """Whether it only agrees, so that nothing is lost if a later step never hears it."""
    if not isinstance(answer, dict):
        is_a_yes_to_stop = reads_as_no(questions.prompt(payload))  # As in "Cancel this?"
        return (answer is True or reads_as_yes(answer)) and not is_a_yes_to_stop
    asked = {name for name, _value in _fields("", payload)}
    own = [value for name, value in answer.items() if name not in asked]
    agrees = bool(own) and all(is_plain_yes(value, payload) for value in own)
    return agrees and not changes_payload(answer, payload)


def _fields(name: str, value: Json) -> Iterator[tuple[str, Json]]:
    """Give each value with the name of its field, at any depth."""
    yield name, value
    for item in value if isinstance(value, list) else [value]:
        for field in item.items() if isinstance(item, dict) else ():
            yield from _fields(*field)


def _bare(text: str) -> str:
    return folded(text).replace("\u2019", "'").strip(" \t\r\n.!¡\"'")


def arguments_of(payload: Json) -> JsonObject:
    return payload if isinstance(payload, dict) else {"value": payload}
