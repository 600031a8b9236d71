import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.utils import timezone

from approvals.accounts.actors import OPERATOR
from approvals.audit.chain import sealed_events
from approvals.models import Agent, Review, Token
from approvals.reviews.agents.services import set_paused
from tests.support.api import Api, ok, problems
from tests.support.forms import fill
from tests.support.rules import set_rules
from tests.support.waiting import eventually

PAY = {"agent": "bot", "action": "pay"}


@pytest.fixture
def approved(bot, api):
    review = bot.ask_to_pay(900)
    return ok(api.send_decision(review, "edit", args={**review["args"], "amount": 700}))


def claim(agent, review, **options):
    return agent.post(f"/reviews/{review['id']}/claim", **options)


def report(agent, effect, outcome, **more):
    return agent.post(f"/effects/{effect['id']}/report", json={"outcome": outcome, **more})


@pytest.mark.uses_features
def test_it_is_claimed_once_and_its_outcome_lands_on_the_receipt(bot, approved, signed_in):
    effect = ok(claim(bot, approved), 201)
    assert (effect["args"]["amount"], effect["digest"]) == (700, approved["digest"])
    assert "already been claimed" in ok(claim(bot, approved), 409)["detail"]
    for _ in range(2):
        ok(report(bot, effect, "succeeded", result={"reference": "tx-42"}))
    ok(report(bot, effect, "failed"), 409)
    ok(claim(bot, approved), 409)
    assert "tx-42" in signed_in.get(f"/reviews/{approved['id']}/receipt/").text


def test_a_claim_whose_answer_was_lost_can_be_sent_again_under_its_key(bot, approved):
    first, again = (
        ok(claim(bot, approved, headers={"Idempotency-Key": "k"}), 201) for _ in range(2)
    )
    assert first == again


def test_of_racing_requests_one_posts_and_one_claims(site, bot, api):
    with (
        Api(site, bot.headers["Authorization"].split()[1]) as agent,
        ThreadPoolExecutor(12) as pool,
    ):
        body, key = {"name": "pay", "args": {"n": 1}}, {"Idempotency-Key": "k"}
        posts = list(
            pool.map(lambda _: ok(agent.post("/reviews", json=body, headers=key), 201), range(12))
        )
        assert (len({each["id"] for each in posts}), Review.objects.count()) == (1, 1)
        assert list(problems(agent.post("/reviews", json={**body, "args": {}}, headers=key))) == [
            "Idempotency-Key"
        ]
        ok(api.send_decision(posts[0], "approve"))
        statuses = sorted(pool.map(lambda _: claim(agent, posts[0]).status_code, range(12)))
    assert statuses == [201, *[409] * 11]


def test_only_its_own_agent_claims_reports_and_only_once_approved(bot, approved, api, api_as):
    other, pending, rejected = api_as("other", agent=True), bot.ask_to_pay(1), bot.ask_to_pay(2)
    ok(api.send_decision(rejected, "reject"))
    assert [claim(bot, each).status_code for each in (pending, rejected)] == [409, 409]
    assert [claim(each, approved).status_code for each in (api, other)] == [403, 404]
    effect = ok(claim(bot, approved), 201)
    assert [report(each, effect, "succeeded").status_code for each in (api, other)] == [403, 404]
    assert [len(ok(each.get("/effects"))["items"]) for each in (bot, api, other)] == [1, 1, 0]


@pytest.mark.parametrize("ending", ["late report", "retry"])
def test_a_silent_claim_becomes_unknown(host, bot, api, approved, signed_in, ending):
    host()
    effect = ok(claim(bot, approved, json={"report_within": "1s"}), 201)
    eventually(lambda: ok(bot.get("/effects?status=unknown"))["items"])
    assert "Outcome unknown" in signed_in.get("/").text
    ok(claim(bot, approved), 409)
    resolve = f"/effects/{effect['id']}/resolve"
    ok(bot.post(resolve, json={"outcome": "retry"}), 403)
    if ending == "retry":
        ok(api.post(resolve, json={"outcome": "retry"}))
        assert ok(claim(bot, approved), 201)["idempotency_key"] == effect["idempotency_key"]
        assert list(problems(report(bot, effect, "failed"))) == ["start"]
        assert ok(report(bot, effect, "failed", start=1))["status"] == "started"
    start = 2 if ending == "retry" else None
    assert ok(report(bot, effect, "succeeded", start=start))["status"] == "succeeded"


def test_a_late_success_calls_off_a_retry_that_has_not_started(bot, api, approved):
    effect = ok(claim(bot, approved), 201)
    ok(report(bot, effect, "unknown"))
    ok(api.post(f"/effects/{effect['id']}/resolve", json={"outcome": "retry"}))
    assert ok(report(bot, effect, "succeeded"))["status"] == "succeeded"
    ok(claim(bot, approved), 409)


def test_a_paused_agent_must_wait(bot, approved):
    set_paused(actor=OPERATOR, agent=Agent.objects.get(), paused=True)
    refused = claim(bot, approved)
    assert (refused.status_code, "Retry-After" in refused.headers) == (409, True)
    set_paused(actor=OPERATOR, agent=Agent.objects.get(), paused=False)
    ok(claim(bot, approved), 201)


@pytest.mark.parametrize(("then", "status"), [("review", "pending"), ("deny", "rejected")])
def test_what_a_rule_allowed_is_judged_again_at_the_claim(bot, api, then, status):
    set_rules({**PAY, "then": "allow"})
    review = bot.ask_to_pay(1)
    set_rules({**PAY, "then": then})
    assert (claim(bot, review).status_code, bot.review(review)["status"]) == (409, status)
    if then == "review":
        ok(api.send_decision(review, "approve"))
        ok(claim(bot, review), 201)


def test_a_question_is_posted_and_answered_within_its_schema(bot, api):
    review = bot.ask("credit", kind="question", value="How much?", schema={"type": "integer"})
    assert list(problems(api.send_decision(review, "respond", value="no"))) == ["value"]
    assert ok(api.send_decision(review, "respond", value=0))["decisions"][0]["value"] == 0
    ok(claim(bot, review), 409)


def test_an_agent_cannot_choose_its_approvers_or_extend_a_deadline(bot):
    set_rules({**PAY, "expires_in": "1h", "groups": ["finance"]})
    body = {"name": "pay", "args": {}, "groups": ["reviewers"]}
    assert list(problems(bot.post("/reviews", json=body))) == ["groups"]
    assert bot.ask_to_pay(1, expires_in="9d", allowed=["approve"])["allowed"] == [
        "approve",
        "reject",
    ]
    bot.ask_to_pay(1, expires_in=60)
    lengths = [r.expires_at - r.created_at for r in Review.objects.order_by("created_at")]
    assert [round(each.total_seconds() / 60) for each in lengths] == [60, 1]


def test_a_token_is_made_shown_once_used_expired_and_revoked_in_the_browser(as_admin, connect):
    made = fill(as_admin, "/tokens/", label="Billing", agent="billing", days="7", may_start="none")
    secret = re.search(r"sayso_[\w-]{40,}", made.text)[0]
    tokens = Token.objects.filter(name="Billing")
    assert secret not in as_admin.get("/tokens/").text + str(list(sealed_events().values()))
    with connect(secret) as agent:
        assert tokens.get().used_at is None
        assert (agent.ask_to_pay(1)["agent"], bool(tokens.get().used_at)) == ("billing", True)
        assert (tokens.get().expires_at - timezone.now()).days == 6
        tokens.update(expires_at=timezone.now() - timedelta(seconds=1))
        assert "expired" in ok(agent.get("/reviews"), 401)["detail"]
        tokens.update(expires_at=None)
        as_admin.post(f"/tokens/{tokens.get().pk}/revoke/")
        ok(agent.get("/reviews"), 401)
    assert as_admin.post("/tokens/", {"label": "For nobody"}).status_code == 422
