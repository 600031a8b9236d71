import copy
import hashlib
import json
import random
import re
from pathlib import Path

import pytest
from cryptography.exceptions import InvalidSignature
from django.core.management import CommandError

from approvals.accounts.actors import Actor
from approvals.audit import keys
from approvals.domain import passkeys, signatures
from approvals.domain.errors import Refusal
from approvals.domain.states import Channel, DecisionType
from approvals.features.receipts import verifying as receipts
from approvals.models import Confirmation, Decision, Effect, Review, Revision
from approvals.reviews.decisions.services import decide
from approvals.sdk import NotDone
from tests.answers import parts
from tests.evidence.test_files import INVOICE, PDF
from tests.policy.parts import browser_of, stand_in, user
from tests.support.api import MONEY, ok
from tests.support.proof import assertion_for, carry_out, command, paid, rewrite
from tests.support.rules import set_rules
from tests.web import world

pytestmark = pytest.mark.both_databases

ARGS = {"payee": "Café", "amount": 90000, "currency": "EUR", "iban": "DE00370400440532013000"}
ODD = {"$ref": 2**70, "rate": 0.1, "scan": INVOICE}


def receipt_of(api, review):
    return ok(api.get(f"/reviews/{review['id']}/receipt"))


@pytest.fixture
def check(tmp_path, db):
    def check(receipt, key=None):
        (tmp_path / "key.pem").write_text(key or command("audit", "key"))
        written = receipt if isinstance(receipt, bytes) else json.dumps(receipt).encode()
        (tmp_path / "receipt.json").write_bytes(written)
        return command(
            "receipt", "verify", tmp_path / "receipt.json", "--key", tmp_path / "key.pem"
        )

    return check


@pytest.fixture
def receipt(bot, api, api_as):
    """Edited by one person, and approved with a passkey by another's deputy."""
    api_as("dora", groups=["directors"]), api_as("sam", groups=["sales"])
    stand_in("sam", "dora")
    pay = {"agent": "bot", "action": "pay"}
    set_rules(
        pay, {**pay, "name": "Director", "groups": ["directors"], "stage": 2, "confirm": "passkey"}
    )
    review = bot.ask("pay", ARGS | ODD, schema=MONEY, requester="cleo")
    review = ok(api.send_decision(review, "edit", args=ARGS | ODD | {"amount": 12900}))
    subject = f"{review['id']}:2:{review['digest']}"
    proof = assertion_for(passkeys.challenge_for(subject, "once"))
    decide(
        actor=Actor(Channel.WEB, user=user("sam")),
        review=Review.objects.get(pk=review["id"]),
        revision=2,
        kind=DecisionType.APPROVE,
        confirmation=Confirmation(subject=subject, nonce="once", factor="passkey", assertion=proof),
    )
    browser_of("rita").post(f"/reviews/{review['id']}/comment/", {"comment": "Between us"})
    carry_out(bot, review, result={"id": "tr_7"})
    return receipt_of(bot, review)


def test_it_says_who_approved_what_and_what_ran(receipt, check):
    said = re.sub(r" on [\d-]+ at [\d:]+ UTC", "", check(receipt)).splitlines()
    assert said[1:] == [
        f"Request {receipt['review']['id']}: Pay: €129.00 to Café",
        "It was asked by bot for cleo, and is approved.",
        "Revision 2 was edited and approved by rita with a token, with 1 warning shown.",
        "Revision 2 was approved by sam for dora in the browser, with 1 warning shown. "
        "Their passkey signed exactly these values, at https://sayso.example.",
        "It was started with the values of revision 2, and succeeded.",
    ]
    assert [each["content"]["amount"] for each in receipt["revisions"]] == [90000, 12900]
    assert [each["name"] for each in receipt["rules"]] == ["Rule 1", "Director"]
    assert [each["sha256"] for each in receipt["files"]] == [hashlib.sha256(PDF).hexdigest()]
    assert "Between us" not in json.dumps(receipt)


def test_the_documented_program_verifies_one_without_sayso(receipt, tmp_path, monkeypatch):
    page = (Path(__file__).parents[3] / "docs" / "receipts.md").read_text()
    program = re.search(r"(?s)```python\n(.*?)```", page)[1]
    monkeypatch.chdir(tmp_path)
    Path("key.pem").write_text(command("audit", "key"))
    Path("receipt.json").write_text(json.dumps(receipt))
    exec(program, {})
    Path("receipt.json").write_text(json.dumps(receipt).replace("12900", "12901"))
    with pytest.raises(InvalidSignature):
        exec(program, {})
    assert "approvals" not in program


def test_the_page_s_download_verifies_however_it_is_saved(receipt, check, signed_in):
    text = signed_in.get(f"/reviews/{receipt['review']['id']}/receipt.json").text
    resorted = json.dumps(json.loads(text), indent="\t", sort_keys=True)
    for saved in (text, "\ufeff" + text.replace("\n", "\r\n"), resorted):
        assert "is valid" in check(saved.encode())


def changed_at_random(receipt, rng):
    changed = holder = copy.deepcopy(receipt)
    while True:
        key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if not (isinstance(value := holder[key], dict | list) and value and rng.random() < 0.85):
            break
        holder = value
    way = rng.choice(["drop", "add", "swap", "nudge", "nudge"])
    if way == "drop":
        del holder[key]
    elif way == "add":
        holder.update({"note": None}) if isinstance(holder, dict) else holder.append(value)
    elif way == "nudge" and isinstance(value, str) and value:
        at = rng.randrange(len(value))
        holder[key] = (
            value[:at] + rng.choice([value[at].swapcase(), "0", " ", ""]) + value[at + 1 :]
        )
    else:
        holder[key] = rng.choice([None, True, 0, 1, 2**60, -0.5, "", [], {}, [value], str(value)])
    return json.dumps(changed)


def test_no_change_at_random_passes(receipt):
    rng, trusted, text = random.Random(19), keys.trusted_keys(), json.dumps(receipt)
    changed = {changed_at_random(receipt, rng) for _ in range(1_000)}
    places = rng.sample(range(len(text)), 300)
    changed |= {text[:at] + rng.choice('x7"{') + text[at + 1 :] for at in places}
    changed |= {text[:at] for at in places[:20]} | {text.replace("{", '{"version": 2, ', 1)}
    changed.discard(text)
    assert len(changed) > 700
    for each in changed:
        with pytest.raises(Refusal):
            receipts.verify(each, trusted)


@pytest.mark.parametrize(
    ("path", "value", "why"),
    [
        (("revisions", 1, "content", "amount"), 1, "does not have the digest"),
        (("decisions", 1, "proof", "nonce"), "twice", "did not sign this"),
        (("decisions", 1, "revision"), 1, "given for something else"),
        (("decisions", 1, "proof", "assertion", "signature"), "AAAA", "did not sign this"),
    ],
)
def test_even_the_key_cannot_move_a_passkey_to_other_values(receipt, check, path, value, why):
    holder = receipt
    for step in path[:-1]:
        holder = holder[step]
    holder[path[-1]] = value
    del receipt["signature"]
    receipt["signature"] = keys.signing_key().sign(signatures.rfc8785.dumps(receipt)).hex()
    with pytest.raises(CommandError, match=why):
        check(receipt)


def test_another_key_or_a_file_that_is_none_is_named(receipt, check):
    other = signatures.public_pem(keys.Ed25519PrivateKey.generate().public_key())
    for given, key, why in [
        (receipt, other, "another key"),
        (receipt, "hello", "holds no Ed25519 public key"),
        (b"[]", None, "not a Sayso receipt"),
        (b"[" * 100_000, None, "nested"),
    ]:
        with pytest.raises(CommandError, match=why):
            check(given, key)


@pytest.mark.parametrize(
    "tamper",
    [
        lambda: Revision.objects.update(content={"amount": 1}),
        lambda: Revision.objects.update(content={"amount": 1}, erased_by=1),
        lambda: Decision.objects.update(type="reject"),
        lambda: Decision.objects.all().delete(),
        lambda: Effect.objects.update(status="failed"),
        lambda: Effect.objects.update(result={"reference": "another"}),
        lambda: Review.objects.update(status="rejected"),
        lambda: Review.objects.update(summary="Pay someone else"),
        lambda: Review.objects.update(requester="eve"),
        lambda: command("audit", "sign") and rewrite(1, actor="user:eve"),
    ],
)
def test_what_was_changed_in_the_database_is_not_signed(bot, api, tamper):
    review = paid(bot, api)
    tamper()
    assert api.get(f"/reviews/{review['id']}/receipt").status_code == 409


def test_the_page_warns_of_a_rejection_that_was_made_an_approval(bot, api, signed_in):
    ok(api.send_decision(review := bot.ask_to_pay(5), "reject"))
    page = f"/reviews/{review['id']}/receipt/"
    assert "disagree with the audit trail" not in signed_in.get(page).text
    Review.objects.update(status="approved")
    assert "disagree with the audit trail" in signed_in.get(page).text


def test_only_those_who_see_the_request_get_it(bot, api, api_as):
    path = f"/reviews/{paid(bot, api)['id']}/receipt"
    others = [api_as("sam", groups=["sales"]), api_as("other", agent=True)]
    assert [each.get(path).status_code for each in others] == [404, 404]


def test_a_request_in_any_state_has_one(host, api, api_as, admin_api, bot, signed_in, done):
    world.build(host, api, api_as("ana", groups=["finance"]), admin_api, bot, signed_in)
    listed = ok(admin_api.get("/reviews", params={"automatic": True, "limit": 1000}))["items"]
    for review in listed:
        said = receipts.verify(json.dumps(receipt_of(admin_api, review)), keys.trusted_keys())
        assert f"and is {review['status']}." in said[2]
    assert len(listed) > 50


@pytest.mark.parametrize(
    ("outcome", "words", "shown"),
    [
        ("happened", "and succeeded, according to rita.", "Done, according to rita"),
        (
            "abandon",
            "and ended unclearly: rita abandoned it, and it may have happened.",
            "Abandoned by rita, and may have happened",
        ),
    ],
)
def test_it_says_that_an_outcome_is_a_persons_word(
    host, api, admin_api, as_admin, done, outcome, words, shown
):
    host(payer=parts.then_a_node(parts.losing_replies()))
    effect = parts.unknown(api, parts.yes(api))
    api.resolve(effect, outcome)
    (entry,) = parts.register(admin_api)
    assert entry["resolution"] == outcome
    for review in (entry["review"], effect["review"]):
        receipt = json.dumps(receipt_of(admin_api, {"id": review}))
        assert any(line.endswith(words) for line in receipts.verify(receipt, keys.trusted_keys()))
        above, _ = as_admin.get(f"/reviews/{review}/receipt/").text.split("From the audit trail")
        assert shown in above
    assert shown in as_admin.get(f"/reviews/{entry['review']}/").text


@pytest.mark.parametrize(
    ("agent", "may_have_acted"),
    [
        (lambda: parts.later_on(parts.losing_replies()), True),
        (lambda: parts.in_a_node(lambda s: parts.asks(s) and parts.losing_replies()(s)), True),
        (lambda: parts.later_on(parts.losing_replies(error=NotDone)), False),
    ],
)
def test_a_step_that_raised_is_not_said_to_have_done_nothing(
    host, api, admin_api, as_admin, done, agent, may_have_acted
):
    host(payer=agent())
    parts.yes(api)
    (entry,) = parts.register(admin_api)
    receipt = json.dumps(receipt_of(admin_api, {"id": entry["review"]}))
    said = [line for line in receipts.verify(receipt, keys.trusted_keys()) if "step pay" in line]
    doubt = ", but may have acted first" * may_have_acted
    assert said == [f"The step pay ran on it, and failed{doubt}."]
    for path in ("/register/", f"/reviews/{entry['review']}/receipt/"):
        assert ("Failed, and may have acted" in as_admin.get(path).text) is may_have_acted
