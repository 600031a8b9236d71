"""Checking a signed receipt, and saying what it proves. docs/receipts.md gives the format."""

import hashlib
from collections.abc import Iterator
from datetime import datetime

import rfc8785

from approvals.domain import passkeys, signatures, summaries, visible
from approvals.domain.errors import Refusal
from approvals.domain.signatures import PublicKeys
from approvals.domain.states import Factor
from sayso_client.shared import values
from sayso_client.shared.values import JsonObject

TYPE, VERSION = "sayso.receipt", 1
MAX_BYTES = 500 * 1024 * 1024
"""Each revision holds its arguments whole, with any files that are among them."""

_DONE = {
    "approve": "approved",
    "edit": "edited and approved",
    "reject": "rejected",
    "respond": "answered",
    "reuse": "answered with the earlier result",
    "send_back": "sent back",
    "retry": "approved for another try",
}
_CHANNELS = {
    "web": " in the browser",
    "api": " with a token",
    "slack": " in Slack",
    "command": " from the command line",
}
_ENDED = {"started": "had not ended", "suspended": "had not ended", "unknown": "ended unclearly"}
_GIVEN_UP = {"abandon": "abandoned it", "retry": "chose to try again"}


def verify(text: str, keys: PublicKeys) -> list[str]:
    """Say what the receipt proves, a line at a time, or raise a Refusal."""
    try:
        receipt = values.loads(text, depth=2 * values.MAX_DEPTH)
    except ValueError as error:
        raise Refusal(str(error)) from None
    if not isinstance(receipt, dict) or receipt.get("type") != TYPE:
        raise Refusal("It is not a Sayso receipt.")
    if str(receipt.get("key")) not in keys:
        raise Refusal(f"It names another key than {', '.join(keys)}. {signatures.IF_ROTATED}")
    if not signatures.is_signed(receipt, TYPE, keys):
        raise Refusal("It has been changed since it was signed.")
    if receipt["version"] != VERSION:
        raise Refusal("It is in a later format. Check it with a later Sayso.")
    return [*map(visible.flat, _proved(receipt))]


def _proved(receipt: JsonObject) -> Iterator[str]:
    review = receipt["review"]
    yield f"The receipt is valid. Key {receipt['key']} signed it on {_when(receipt['issued_at'])}."
    asker = " for ".join(filter(None, [review["agent"], review["requester"]]))
    asker += " (verified)" * bool(review.get("requester_is_verified"))
    yield f"Request {review['id']}: {review['title']}"
    yield f"It was asked by {asker} on {_when(review['asked_at'])}, and is {review['status']}."
    for revision in receipt["revisions"]:
        if revision["redacted"]:
            yield f"Revision {revision['number']} was redacted, and keeps its original digest."
        elif hashlib.sha256(rfc8785.dumps(revision["content"])).hexdigest() != revision["digest"]:
            raise Refusal(f"Revision {revision['number']} does not have the digest that it states.")
    for decision in (*receipt["decisions"], *receipt["retries"]):
        yield _decision(receipt, decision)
    if review["kind"] == "action":
        yield _outcome(receipt)
    for step in receipt.get("steps", ()):
        yield f"The step {step['name']} ran on it, and {_ended(step)}."


def _decision(receipt: JsonObject, decision: JsonObject) -> str:
    who = " for ".join(filter(None, [decision["user"], decision["on_behalf_of"]]))
    by = who or (f"the rule “{decision['rule']}”" if decision.get("rule") else "Sayso")
    words = f"Revision {decision['revision']} was {_DONE[decision['type']]} by {by}"
    if receipt["review"]["kind"] == "question" and decision["type"] in ("respond", "reuse"):
        words += f" with {summaries.shorten(values.dumps(decision['value']))}"
    count = sum(each["code"] != "new" for each in decision.get("warnings", ()))
    warned = f", with {count} warning{'s' * (count > 1)} shown" * bool(count)
    words += _CHANNELS.get(decision["channel"], "")
    uncounted = "" if decision.get("counts", True) else " That did not count towards the rules."
    return f"{words} on {_when(decision['at'])}{warned}.{uncounted}{_proof(receipt, decision)}"


def _proof(receipt: JsonObject, decision: JsonObject) -> str:
    if (proof := decision["proof"]) is None:
        return ""
    number = decision["revision"]
    meant = [receipt["review"]["id"], str(number), receipt["revisions"][number - 1]["digest"]]
    if proof["subject"].split(":")[:3] != meant:
        raise Refusal(f"The second factor of {decision['user']} was given for something else.")
    if proof["factor"] != Factor.PASSKEY and not proof["assertion"]:
        return " Sayso checked their authenticator code."
    challenge = passkeys.challenge_for(proof["subject"], proof["nonce"])
    if (origin := passkeys.origin_of(proof["assertion"], challenge)) is None:
        raise Refusal(f"The passkey of {decision['user']} did not sign this.")
    key = "passkey" if proof["factor"] == Factor.PASSKEY else "security key"
    return f" Their {key} signed exactly these values, at {origin}."


def _outcome(receipt: JsonObject) -> str:
    outcome, last = receipt["outcome"], receipt["revisions"][-1]
    if outcome is None:
        return f"It never ran. {why}" if (why := receipt["not_run"]) else "No start is on record."
    started = [
        each["number"] for each in receipt["revisions"] if each["digest"] == outcome["digest"]
    ]
    if not started:
        raise Refusal("It was started with values that are in none of its revisions.")
    which = f"revision {started[-1]}{', not the last' * (started[-1] != last['number'])}"
    times = f" {outcome['starts']} times" * (outcome["starts"] > 1)
    return f"It was started{times} with the values of {which}, and {_ended(outcome)}."


def _ended(outcome: JsonObject) -> str:
    """What was abandoned or tried again is stored as failed, though it may have happened."""
    who = outcome.get("resolved_by")
    if act := _GIVEN_UP.get(outcome.get("resolution", "")):
        return f"ended unclearly: {who or 'a person'} {act}, and it may have happened"
    if outcome.get("may_have_acted"):
        return "failed, but may have acted first"
    ended = _ENDED.get(status := str(outcome["status"]), status)
    return f"{ended}, according to {who}" if who else ended


def _when(moment: str) -> str:
    return f"{datetime.fromisoformat(moment):%Y-%m-%d at %H:%M:%S} UTC"
