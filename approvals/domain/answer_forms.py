"""The form for a question's answer, from how the agent's code uses it.

That usage is a guess, read by `hosting/answer_usage.py`. It is an object with any of these keys:
`tested` for truth, `stops` if the code seems to act only when it is false, `words` that it is
compared with, `closed` if no others are allowed, `text`, `number`, `may_be_text`, `may_be_true` and
`container` from checks of its type, `printed`, `passed_on` to code that was not read, `optional`,
and the `keys` that it is indexed by, each with its own usage.
"""

import re
from collections.abc import Iterator

from approvals.domain import answers
from approvals.domain.answers import REASON, arguments_of
from sayso_client.shared import numbers, schemas, validation
from sayso_client.shared.values import Json, JsonObject

_EDITED = re.compile(r"^(edited|new|updated|modified|revised|approved|final)_")
_REASON = re.compile(r"reason|why|comment|feedback|note|message|motivo|comentario")
_NOTHING: Json = object()


def schema_for(usage: JsonObject, given: Json = _NOTHING) -> JsonObject:
    """Give no schema if the code says nothing. `given` is the payload's value of that name."""
    if keys := usage.get("keys"):
        fields = {
            name: field or ({} if each.get("container") else {"type": "string"})
            for name, each in keys.items()
            if (field := schema_for(each, _found(name, given)))
            or not (each.get("container") and each.get("optional"))
        }
        required = [name for name, each in keys.items() if not each.get("optional")]
        return {"type": "object", "properties": fields, "required": required}
    if words := usage.get("words"):
        others = () if usage.get("closed") else _otherwise(words, takes_text=takes_text(usage))
        return {"enum": [*words, *others]}
    if usage.get("container"):
        return {} if given is _NOTHING else schemas.infer(given)
    if usage.get("may_be_true") and usage.get("may_be_text"):
        return {"enum": [True]}  # The other answer is a text, and false may not be one at all.
    if usage.get("number"):
        return {"type": "number"}
    if takes_text(usage):
        return {"type": "string", "format": "multiline"}
    is_a_value = given is not _NOTHING and not isinstance(given, bool) and "optional" in usage
    if usage.get("tested") and not is_a_value:
        return {"type": "boolean"}
    if given is not _NOTHING and "optional" in usage:
        return schemas.infer(given)
    return {"type": "string", "format": "multiline"} if usage.get("printed") else {}


def takes_text(usage: JsonObject) -> bool:
    return bool(usage.get("text") or usage.get("may_be_text"))


def suggestion_for(schema: JsonObject, payload: Json, usage: JsonObject) -> JsonObject:
    """Fill an object in as an approval of the payload, as far as it is clear what that is."""
    found: JsonObject = {}
    has_verdict = False
    for name, field in schemas.properties(schema).items():
        given, own = _found(name, payload), usage.get("keys", {}).get(name, {})
        if own.get("stops"):
            has_verdict = True
        elif options := field.get("enum"):
            if yes := next(filter(answers.reads_as_yes, options), None):
                found[name], has_verdict = yes, True
            elif given in options:
                found[name] = given
        elif field.get("type") == "boolean" and not isinstance(given, bool):
            # The first is taken for the verdict. Any other is an extra, and starts as off.
            is_verdict = not (has_verdict or answers.reads_as_no(name.replace("_", " ")))
            found[name], has_verdict = is_verdict, has_verdict or is_verdict
        elif given is not _NOTHING and validation.fits(given, {"type": field.get("type", "null")}):
            found[name] = given
        elif field.get("type") == "number" and (number := _number_in(given)) is not None:
            found[name] = number
        elif "properties" in field:
            found[name] = suggestion_for(field, payload, own)
        elif name in schema.get("required", ()) and field.get("type") == "string":
            found[name] = ""
    return found


def unmade_choices(schema: JsonObject, answer: Json) -> Iterator[tuple[str, ...]]:
    """Give the path of each choice that the code needs, and that the answer leaves out.

    A text or a number may be read on one branch only. A choice picks the branch.
    """
    given = answer if isinstance(answer, dict) else {}
    for name, field in schemas.properties(schema).items():
        is_required = name in schema.get("required", ())
        if is_required and "enum" in field and name not in given:
            yield (name,)
        elif is_required or given.get(name):  # An optional object may be left empty.
            yield from ((name, *path) for path in unmade_choices(field, given.get(name)))


def templates_for(usage: JsonObject, payload: Json) -> tuple[Json, Json]:
    """Suggest what Approve and Reject send. Either is None if the code leaves that in doubt."""
    schema, args = schema_for(usage, payload), arguments_of(payload)
    if any(each.get("stops") for each in (usage, *usage.get("keys", {}).values())):
        return None, None
    if schema.get("type") == "number":
        amounts = [f"{{{name}}}" for name, value in args.items() if numbers.is_number(value)]
        return amounts[0] if len(amounts) == 1 else None, None
    if not (schema or usage.get("passed_on")) or usage.keys() == {"printed"}:
        return True, None  # Any answer lets it go on.
    if schema.get("type") != "object":
        options = schema.get("enum") or ([True, False] if usage.get("tested") else [])
        yes = (each for each in options if each is True or answers.reads_as_yes(each))
        no = (each for each in options if each is False or answers.reads_as_no(each))
        return next(yes, None), f"{{{REASON}}}" if takes_text(usage) and options else next(no, None)
    approve = suggestion_for(schema, payload, usage)
    verdicts = {}
    for name, field in schema["properties"].items():
        own = next((each for each in (name, _EDITED.sub("", name)) if each in args), None)
        if options := field.get("enum"):
            verdicts[name] = next(filter(answers.reads_as_no, options), None)
        elif own and name in approve:
            approve[name] = f"{{{own}}}"
        elif approve.get(name) is True:
            verdicts[name] = False
    needs = (n for n in schema["required"] if approve.get(n, "") == "" and not _REASON.search(n))
    if any(needs):
        return None, None
    if not (verdicts := {name: no for name, no in verdicts.items() if no is not None}):
        return approve, None
    texts = (name for name, field in schema["properties"].items() if field.get("type") == "string")
    reasons = {n: f"{{{REASON}}}" for n in texts if _REASON.search(n) and n not in args}
    needed = {name: approve[name] for name in schema["required"] if name in approve}
    return approve, needed | verdicts | reasons


def words_in(usage: JsonObject) -> Iterator[Json]:
    yield from usage.get("words", ())
    for each in usage.get("keys", {}).values():
        yield from words_in(each)


def only_number_in(payload: Json) -> Json:
    found = [each for each in arguments_of(payload).values() if numbers.is_number(each)]
    return found[0] if len(found) == 1 else None


def _otherwise(words: list[Json], *, takes_text: bool) -> list[str]:
    """Code that looks for one answer leaves the other to its `else`."""
    if not all(isinstance(word, str) for word in words):
        return []
    if any(map(answers.reads_as_yes, words)):
        return [] if any(map(answers.reads_as_no, words)) else ["no"]
    if all(map(answers.reads_as_no, words)):
        return ["yes"]
    return ["other"] if len(words) == 1 and not takes_text else []


def _number_in(given: Json) -> float | None:
    """A payload's `Decimal` arrives as a text."""
    if not (isinstance(given, str) and re.fullmatch(r"-?\d{1,12}(\.\d{1,3})?", given)):
        return None
    return float(given) if "." in given else int(given)


def _found(name: str, payload: Json) -> Json:
    """Give the payload's value for a key of the answer, looking at the outer fields first."""
    level = [payload]
    while objects := [each for each in level if isinstance(each, dict)]:
        for wanted in (name, _EDITED.sub("", name)):
            for each in objects:
                if each.get(wanted) is not None:
                    return each[wanted]
        level = [value for each in objects for value in each.values()]
    return _NOTHING
