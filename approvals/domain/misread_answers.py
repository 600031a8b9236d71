"""Answers that say no to a person, and that the agent's code may take for a yes."""

from approvals.domain import answers
from approvals.domain.answer_forms import schema_for, takes_text
from approvals.domain.answers import arguments_of
from sayso_client.shared.values import Json, JsonObject


def is_taken_for_yes(answer: Json, usage: JsonObject) -> bool:
    """Whether it says no in a place where the code does nothing but test it for truth."""
    if isinstance(answer, dict) and (keys := usage.get("keys")):
        return any(is_taken_for_yes(answer.get(name), each) for name, each in keys.items())
    parts = answer.values() if isinstance(answer, dict) else [answer] * isinstance(answer, str)
    return _is_only_tested(usage) and any(p is False or answers.reads_as_no(p) for p in parts)


def may_be_meant_as_no(answer: Json, usage: JsonObject, payload: Json = None) -> bool:
    """Whether it may say no, in a way that the code is not known to understand."""
    if answer is False:
        return bool(usage.get("words") and not usage.get("tested"))
    if answer and answer is not True and _is_only_tested(usage):
        return not answers.begins_with_yes(answer)
    if isinstance(answer, str) and answers.reads_as_no(answer):
        is_a_sentence = takes_text(usage) and len(answer.split()) > 3
        return not is_a_sentence and answer not in schema_for(usage).get("enum", ())
    if isinstance(answer, dict) and (keys := usage.get("keys")):
        says_yes = any(each is True or answers.reads_as_yes(each) for each in answer.values())
        notes = (answer.get(name) for name, each in keys.items() if not each.get("words"))
        if says_yes and any(answers.reads_as_no(n) and not _is_in(n, payload) for n in notes):
            return True
    return is_taken_for_yes(answer, usage)


def _is_in(value: Json, payload: Json) -> bool:
    return value in arguments_of(payload).values()


def _is_only_tested(usage: JsonObject) -> bool:
    return usage.keys() - {"optional", "printed", "stops"} == {"tested"}
