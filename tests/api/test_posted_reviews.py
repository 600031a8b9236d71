import pytest

from sayso_client.shared.values import digest
from tests.support.api import ok, problems
from tests.support.rules import TWO_FROM_FINANCE, set_rules

WIRE = {"name": "wire", "args": {"amount": 900}}


@pytest.fixture
def agent(api_as):
    return api_as("billing", agent=True)


def post(agent, **changes):
    return ok(agent.post("/reviews", json=WIRE | changes), 201)


def test_a_posted_review_is_decided_like_any_other(agent, api, signed_in):
    review = post(agent)
    assert (review["run"], review["agent"], review["status"]) == (None, "billing", "pending")
    assert "Wire: amount 900" in signed_in.get("/").text
    form = {"type": "edit", "revision": 1, "field-amount": "7"}
    form["shown"] = digest({**review["args"], "amount": 7})
    assert (
        "Edited and approved" in signed_in.post(f"/reviews/{review['id']}/", form, follow=True).text
    )
    assert agent.review(review)["args"] == {"amount": 7}


def test_rules_allow_deny_and_route_it(agent, api, api_as):
    wire = {"agent": "billing", "action": "wire"}
    set_rules(
        {**wire, "then": "allow", "when": "args.amount < 10"},
        {**wire, "then": "deny", "when": "args.amount > 5000"},
        {**wire, **TWO_FROM_FINANCE, "when": "args.amount > 100"},
    )
    assert [post(agent, args={"amount": n})["status"] for n in (5, 9000)] == [
        "approved",
        "rejected",
    ]
    review = post(agent, requester="Ana@example.com")
    ok(api.send_decision(review, "approve"), 404)
    ana = api_as("ana", groups=["finance"], email="ana@example.com")
    assert "You asked for this" in ok(ana.send_decision(review, "approve"), 403)["detail"]


def test_who_may_post_read_decide_and_withdraw(agent, api, api_as):
    other, admin = api_as("other", agent=True), api_as("root", admin=True)
    assert [caller.post("/reviews", json=WIRE).status_code for caller in (api, admin)] == [403, 403]
    review = post(agent)
    ok(agent.send_decision(review, "approve"), 403)
    ok(other.get(f"/reviews/{review['id']}"), 404)
    url = f"/reviews/{review['id']}/withdraw"
    assert [caller.post(url).status_code for caller in (other, api, agent, agent)] == [
        404,
        403,
        200,
        409,
    ]
    assert ok(admin.post(f"/reviews/{post(agent)['id']}/withdraw"))["status"] == "withdrawn"


DOUBLING = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(25)} | {
    "d25": {}
}


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "nonsense"},
        {"$ref": "#"},
        {"$ref": "elsewhere.json"},
        {"$ref": "#/$defs/d0", "$defs": DOUBLING},
        {"properties": {"text": {"pattern": "^(a|aa)+$"}}},
    ],
    ids=["invalid", "recursive", "outside", "doubling", "runaway"],
)
def test_a_schema_that_could_hang_the_server_is_refused(agent, schema):
    body = {"name": "x", "args": {"text": "a" * 100 + "!"}, "schema": schema}
    assert list(problems(agent.post("/reviews", json=body))) == ["schema"]


def test_a_schema_cannot_keep_the_server_busy(agent, monkeypatch):
    args = {"items": [{"n": n} for n in range(5000)]}
    unique = {"properties": {"items": {"uniqueItems": True}}}
    agent.ask("many", args, schema=unique)
    twice = {"name": "many", "args": {"items": [{"n": 1}, {"n": 1.0}]}, "schema": unique}
    assert list(problems(agent.post("/reviews", json=twice))) == ["args.items"]
    monkeypatch.setattr("sayso_client.shared.validation._CHECK_SECONDS", 0.05)
    slow = {"properties": {"items": {"items": {"allOf": [{"type": "object"}] * 1000}}}}
    refused = agent.post("/reviews", json={"name": "many", "args": args, "schema": slow})
    assert "too long" in problems(refused)["schema"]
