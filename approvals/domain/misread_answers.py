"""Answers that say one thing to a person, and that the agent's code may take for another."""

import re

from approvals.domain import answers
from approvals.domain.answer_forms import schema_for, takes_text
from sayso_client.shared.values import Json, JsonObject

_EDITING = re.compile(r"edit(ed|ar)?|modif(y|ied|icar)|update|change|adjust|cambiar", re.IGNORECASE)


def proper_refusal(answer: Json, usage: JsonObject) -> Json:
    """If it says no in a way that can only count as yes, give what the code takes for a no."""
    if isinstance(answer, dict) and (keys := usage.get("keys")):
        found = (proper_refusal(answer.get(name), each) for name, each in keys.items())
        return next((each for each in found if each is not None), None)
    parts = answer.values() if isinstance(answer, dict) else [answer]
    if not any(part is False or answers.reads_as_no(part) for part in parts):
        return None
    if _is_only(usage, "tested"):
        return None if answer is False else False
    words = usage["words"] if _is_only(usage, "words") else []
    is_known = isinstance(answer, str) and answer.strip().lower().startswith(tuple(words))
    looks_only_for_no = words and all(map(answers.reads_as_no, words))
    return words[0] if looks_only_for_no and not (is_known or answer in words) else None


def word_for_an_edit(answer: Json, usage: JsonObject, payload: Json) -> str:
    """If it changes a value beside a plain yes, give the code's own word for taking changes."""
    if not isinstance(answer, dict):
        return ""
    for name, each in usage.get("keys", {}).items():
        word = next(filter(_EDITING.fullmatch, each.get("words", ())), "")
        is_a_yes = word and answers.reads_as_yes(answer.get(name))
        if is_a_yes and answers.changes_payload(answer, payload):
            return word
    return ""


def may_be_meant_as_no(answer: Json, usage: JsonObject, payload: Json = None) -> bool:
    """Whether it may say no, in a way that the code is not known to understand."""
    if answer is False:
        return bool(usage.get("words") and not usage.get("tested"))
    if answer and answer is not True and _is_only(usage, "tested"):
        first = re.split(r"[\s,.!]+", answer.strip())[0] if isinstance(answer, str) else None
        return not answers.reads_as_yes(first)
    if isinstance(answer, str) and answers.reads_as_no(answer):
        is_a_sentence = takes_text(usage) and len(answer.split()) > 3
        return not is_a_sentence and answer not in schema_for(usage).get("enum", ())
    if isinstance(answer, dict) and (keys := usage.get("keys")):
        says_yes = any(each is True or answers.reads_as_yes(each) for each in answer.values())
        notes = (answer.get(name) for name, each in keys.items() if not each.get("words"))
        asked = answers.arguments_of(payload).values()
        if says_yes and any(answers.reads_as_no(note) and note not in asked for note in notes):
            return True
    return proper_refusal(answer, usage) is not None


def _is_only(usage: JsonObject, use: str) -> bool:
    return usage.keys() - {"optional", "printed", "stops"} == {use}
