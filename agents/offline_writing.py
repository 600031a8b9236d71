"""How the stand-in model writes, finds fault and rewrites."""

import re

from .offline_reading import gist, sections, sentences

FEEDBACK = '“Mention that …”, “Replace "…" with "…"” and “Remove "…"”'
_SIGN_OFF = "\n\nKind regards,\nCustomer care"
_NAME = re.compile(r"(?:[Tt]hanks|[Rr]egards|[Bb]est|I am|I'm|[Tt]his is),?\s+([A-Z][\w'-]+)")
_KINDER = {
    r"ASAP|immediately": "as soon as you can",
    r"you failed to": "you have yet to",
    r"you must|you need to": "please",
    r"!+": ".",
}
# Only these words, since other capitals may be a name or part of an account number.
_SHOUTING = re.compile(
    r"(?<![A-Z] )\b(?:STILL|NOW|TODAY|URGENT|OVERDUE|UNPAID|MUST|NEVER|VERY|PLEASE)\b(?! [A-Z])"
)
_QUOTED = r"[“\"]([^”\"]+)[”\"]"
_LEAD_IN = "(?i)(?:please |also )*"
_REPLACE = re.compile(rf"{_LEAD_IN}(?:replace|change) {_QUOTED} (?:with|to) {_QUOTED}\.?")
_REMOVE = re.compile(rf"{_LEAD_IN}(?:remove|drop) {_QUOTED}\.?")
_MENTION = re.compile(rf"{_LEAD_IN}(?:mention|add|say)(?: that)?:? (\S.*)")


def compose(request: str) -> str:
    """Revise a draft, or write up notes, or else acknowledge a message."""
    given = sections(request)
    if "draft" in given:
        return revised(given["draft"], given.get("feedback", ""))
    if "notes" in given:
        prose = " ".join(map(_sentence, sentences(given["notes"])))
        return letter(given["recipient"], prose) if "recipient" in given else prose
    message = given.get("message", request)
    news = f"Thank you for writing. You told us: “{gist(message)}”"
    name = next(iter(_NAME.findall(message)), None)
    return letter(name, f"{news}\n\nA colleague will look into it and come back to you.")


def points(text: str) -> list[str]:
    return [each for each in sentences(text) if not re.match(r"\W*internal\b", each, re.I)]


def headline(text: str) -> str:
    words = gist(text).rstrip(".").split()
    return " ".join(words[:10]) + ("…" if words[10:] else "")


def problems(text: str) -> list[str]:
    swaps = {word: word.lower() for word in _SHOUTING.findall(text)}
    for harsh, kind in _KINDER.items():
        swaps |= dict.fromkeys(re.findall(harsh, text, re.IGNORECASE), kind)
    return [f"Replace “{old}” with “{new}”." for old, new in swaps.items()]


def revised(text: str, feedback: str) -> str:
    """Follow "replace", "remove" and "mention". Other feedback changes nothing."""
    body = text.removesuffix(_SIGN_OFF)
    wishes = re.split(r"\n|(?<=\.) (?=Replace|Change|Remove|Drop|Mention|Add|Say)", feedback)
    for wish in map(str.strip, wishes):
        if swap := _REPLACE.fullmatch(wish):
            body = _replace(body, swap[1], swap[2])
        elif cut := _REMOVE.fullmatch(wish):
            body = re.sub(rf" ?{_whole(cut[1])}", "", body)
        elif more := _MENTION.fullmatch(wish):
            body += f" {_sentence(more[1])}"
    return body + (_SIGN_OFF if text.endswith(_SIGN_OFF) else "")


def _replace(text: str, old: str, new: str) -> str:
    def fitted(found: re.Match[str]) -> str:
        return new if found[1] is None else found[1] + new[0].upper() + new[1:]

    return re.sub(rf"(^|[.!?] )?{_whole(old)}", fitted, text, flags=re.MULTILINE)


def _whole(words: str) -> str:
    """Give a pattern that does not match inside a longer word."""
    return r"\b" * words[0].isalnum() + re.escape(words) + r"\b" * words[-1].isalnum()


def _sentence(text: str) -> str:
    is_plain_word = re.match(r"[a-z']+(?:[ ,]|$)", text)  # Not "eBay", or an address.
    return (text[0].upper() + text[1:] if is_plain_word else text) + (
        "" if text[-1] in ".!?" else "."
    )


def letter(name: str | None, text: str) -> str:
    return f"Hello {(name or 'there').strip()},\n\n{text}{_SIGN_OFF}"
