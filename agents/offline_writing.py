"""How the stand-in model writes, finds fault and rewrites."""

import re

from .offline_reading import Facts, gist, sections, sentences

_SIGN_OFF = "\n\nKind regards,\nCustomer care"
_NAME = re.compile(r"(?:[Tt]hanks|[Rr]egards|[Bb]est|I am|I'm|[Tt]his is),?\s+([A-Z][\w'-]+)")
_TOPICS = {
    r"invoice|receipt|VAT": "I have asked our accounts team to send you that document.",
    r"cancel": "I have passed on your request to cancel, and we will confirm it shortly.",
    r"broken|damaged|faulty|crack": "I am sorry about the damage. Could you send us a photo?",
    r"deliver|shipping|parcel|arriv|address": "I am checking the delivery with our carrier.",
}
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


def compose(request: str) -> str:
    """Revise a draft, or write up notes, or else acknowledge a message."""
    given = sections(request)
    if "draft" in given:
        return _revise(given["draft"], given.get("feedback", ""))
    if "notes" in given:
        prose = " ".join(map(_sentence, sentences(given["notes"])))
        return _letter(given["recipient"], prose) if "recipient" in given else prose
    message = given.get("message", request)
    return str(answer(message, {"reason": gist(message)})["body"])


def answer(request: str, facts: Facts) -> Facts:
    if "refunded" in facts:
        order = f"for order {facts['order_id']}"
        subject, news = f"Your refund {order}", f"We have refunded {facts['refunded']} {order}."
        if "not_yet" in facts:
            news = (
                f"We have requested a refund of {facts['requested']} {order}. It is not yet paid."
            )
        detail = f"The reference is {facts['reference']}."
    else:
        subject = "Your message"
        news = f"Thank you for writing. You told us: “{facts['reason']}”"
        topics = (text for topic, text in _TOPICS.items() if re.search(topic, request, re.I))
        detail = next(topics, "A colleague will look into it and come back to you.")
    name = facts.get("customer") or next(iter(_NAME.findall(request)), "there")
    return {"subject": subject, "body": _letter(name, f"{news}\n\n{detail}"), "news": news}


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


def _revise(text: str, feedback: str) -> str:
    """Follow "replace", "remove" and "mention". Other feedback changes nothing."""
    body = text.removesuffix(_SIGN_OFF)
    for wish in re.split(r"\n|(?<=\.) (?=Replace|Change|Remove|Drop|Mention|Add|Say)", feedback):
        if swap := re.search(rf"(?:replace|change) {_QUOTED} (?:with|to) {_QUOTED}", wish, re.I):
            body = _replace(body, swap[1], swap[2])
        elif cut := re.search(rf"(?:remove|drop) {_QUOTED}", wish, re.I):
            body = re.sub(rf" ?{_whole(cut[1])}", "", body)
        elif more := re.match(
            r"\s*(?:please |also )*(?:mention|add|say)(?: that)?:? (\S.*)", wish, re.I
        ):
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


def _letter(name: str, text: str) -> str:
    return f"Hello {name.strip()},\n\n{text}{_SIGN_OFF}"
