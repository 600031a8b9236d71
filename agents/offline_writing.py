"""How the stand-in model writes, rewrites and fills in forms."""

import re

from .offline_reading import MONEY, Facts, currency_of, minor_units, requests, sentences, understand

FEEDBACK = '“Mention that …”, “Replace "…" with "…"” and “Remove "…"”'
_QUOTED = '[“"]([^”"]+)[”"]'
_EDIT = f"(?|replace {_QUOTED} with {_QUOTED}|remove {_QUOTED})"
_SIGN_OFF = "\n\nKind regards,\nCustomer care"
_SIGNATURE = r"(?:[Tt]hanks|[Rr]egards|[Bb]est),\s+([A-Z][\w'-]+)"
# Only these words, since other capitals may be a name or part of an account number.
_SHOUTED = r"(?<![A-Z] )\b(?:STILL|NOW|TODAY|URGENT|OVERDUE|UNPAID)\b(?! [A-Z])"
_KINDER = {
    "ASAP|immediately": "as soon as you can",
    "You failed to": "You have yet to",
    "You must": "Please",
    "!+": ".",
}

# In a name or a purpose, these would be a time, a condition or a second payee.
_QUALIFIER = (
    r"(?!(?i:(?:mon|tues|wednes|thurs|fri|satur|sun|to)day|tomorrow|tonight|next|later|each|every"
    r"|\w+(?:thly|kly|erly|ally)|daily|yearly|twice|again|if|unless|when|after|once|and|or|not|only)\b)"
)
_NAME = _QUALIFIER + r"\p{Ll}?\p{Lu}[\p{L}'.-]*"
_PAYEE = f"(?P<payee>(?-i:{_NAME}(?: (?:& |of |de |van |von )?{_NAME}){{0,3}}))"
# Any second word could be a condition, as in "for boxes tomorrow".
_PURPOSE = rf"(?P<purpose>(?:same-day |product )?{_QUALIFIER}[\w-]+)"
_PAYOUT = f"(?:pay {_PAYEE} {MONEY}|(?:pay|send) {MONEY} to {_PAYEE})(?: for {_PURPOSE})?"


def compose(prompt: str) -> str:
    """Revise a draft, or write up notes, or else acknowledge a message."""
    given = _sections(prompt)
    if "draft" in given:
        return revised(given["draft"], given.get("feedback", ""))
    if "notes" in given:
        prose = " ".join(map(_as_sentence, sentences(given["notes"])))
        return letter(given["recipient"], prose) if "recipient" in given else prose
    name = next(iter(re.findall(_SIGNATURE, prompt)), None)
    news = f"Thank you for writing. You told us: “{_gist(given.get('message', prompt))}”"
    return letter(name, f"{news}\n\nA colleague will look into it and come back to you.")


def letter(name: str | None, text: str) -> str:
    return f"Hello {(name or 'there').strip()},\n\n{text}{_SIGN_OFF}"


def revised(text: str, feedback: str) -> str:
    """Follow all of the feedback or none, since an unknown sentence may take back the others."""
    body = text.removesuffix(_SIGN_OFF)
    for wish in requests(feedback):
        if edit := understand(_EDIT, wish):
            old, new = edit[1], edit[2] or ""
            whole = r"\b" * old[0].isalnum() + re.escape(old) + r"\b" * old[-1].isalnum()
            body = new.join(re.split(whole if new else f" ?{whole}", body))
        elif more := understand("mention that (.*[^?])", wish):
            body += f" {_as_sentence(more[1])}"
        else:
            return text
    return body + (_SIGN_OFF if text.endswith(_SIGN_OFF) else "")


def fill_in(fields: Facts, prompt: str) -> Facts:
    """It knows each of the bundled agents' forms by its first field."""
    given = _sections(prompt)
    text = given.get("draft") or "\n".join(given.values())
    name, field = next(iter(fields.items()))
    match name:
        case "points":
            return {name: [s for s in sentences(text) if not re.match(r"(?i)\W*internal\b", s)]}
        case "headline":
            words = _gist(text).rstrip(".").split()
            return {name: " ".join(words[:10]) + ("…" if words[10:] else "")}
        case "problems":
            swaps = {word: word.lower() for word in re.findall(_SHOUTED, text)}
            swaps |= {old: new for rude, new in _KINDER.items() for old in re.findall(rude, text)}
            return {name: [f"Replace “{old}” with “{new}”." for old, new in swaps.items()]}
        case "payouts":
            # An unclear line may take back the others, so then it lists none.
            unclear = [line for line in requests(text) if not _payout(line)]
            return {name: [] if unclear else [*map(_payout, requests(text))], "unclear": unclear}
    # The only option whose "name: meaning." shares a word with the text, or else the last.
    meanings = re.findall(r"((\w+): [^.]*)", field["description"])
    fitting = [option for meaning, option in meanings if _stems(meaning) & _stems(text)]
    return {name: fitting[0] if len(fitting) == 1 else field["enum"][-1]}


def _payout(line: str) -> Facts | None:
    found = understand(_PAYOUT, line)
    if not (found and (currency := currency_of(found))):
        return None
    bill = {"payee": found["payee"], "currency": currency, "purpose": found["purpose"] or ""}
    amount = minor_units(found, currency)
    return bill | {"amount": amount} if amount else None


def _sections(prompt: str) -> dict[str, str]:
    return dict(re.findall(r"<(\w+)>\n(.*?)\n</\1>", prompt, re.DOTALL))


def _gist(text: str) -> str:
    found = sentences(text) or [""]
    return next((each for each in found if len(each.split()) > 3), found[0])[:200]


def _as_sentence(text: str) -> str:
    if re.match(r"[a-z']+(?:[ ,]|$)", text):  # Not "eBay", or an address.
        text = text[0].upper() + text[1:]
    return text if text[-1] in ".!?" else f"{text}."


def _stems(text: str) -> set[str]:
    words = set(re.findall(r"[a-z]{3,}", text.lower())) - {"anything", "else", "was", "what"}
    return {re.sub(r"(?<=...)(?:ing|ed|es|e|s|y)$", "", word) for word in words}
