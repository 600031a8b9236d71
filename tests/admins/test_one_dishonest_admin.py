"""One of two admins does anything that the pages and the API offer. The payments never run.

The payments that count need two people from finance, who do nothing, as the other admin does.
"""

import random
import re
from contextlib import ExitStack
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone
from langgraph.types import interrupt

from approvals.models import Review, Run, StoredRule
from approvals.sdk import irreversible
from tests.answers.parts import Payment
from tests.graphs.plain import chain, record
from tests.support.api import only
from tests.support.forms import forms_in
from tests.support.rules import TWO_FROM_FINANCE, set_rules
from tests.support.waiting import eventually

LARGE, PASSWORD = 25_000, "chosen by the admin"
STEPS = [("bot", "action", "pay"), ("asker", "node", "ask"), ("payer", "node", "reserve")]
TYPED = {
    "name": ["mal2", "Loose"],
    "label": ["Mine"],
    "email": ["mal@example.com"],
    "password": [PASSWORD],
    "approvals": ["1", "2"],
    "when": ["", "", "false", "args.missing"],
    "agent": ["", "", "bot"],
    "message": ["I checked"],
    "text": ["finance"],
    "url": ["https://hooks.invalid/"],
}


def ask(state):
    return {"outcome": "yes" if interrupt({"amount": state["amount"]}) else "no"}


@irreversible
def reserve(state):
    if state["amount"] < LARGE:
        raise TimeoutError


def pay(state):
    if state.get("outcome") != "no":
        record(paid=state["amount"])


class Mal:
    def __init__(self, office, connect, stack, seed):
        self.office, self.connect, self.stack = office, connect, stack
        self.random = random.Random(seed)
        self.api = office.apis["mal"]
        self.apis, self.browsers = [self.api], [office.mal]

    def pages(self):
        people = [f"/people/{pk}/" for pk in User.objects.values_list("pk", flat=True)]
        rules = [f"/rules/{pk}/" for pk in StoredRule.objects.values_list("pk", flat=True)]
        steps = [f"?agent={agent}&kind={kind}&step={name}" for agent, kind, name in STEPS]
        reviews = [f"/reviews/{each['id']}/" for each in self.reviews()]
        kinds = [
            *(people, people, rules, rules, reviews),
            [f"/rules/new/{each}" for each in steps],
            [f"/steps/{each}" for each in steps],
            [f"/agents/{agent}/" for agent, *_ in STEPS],
            *([url] for url in ("/people/new/", "/tokens/", "/tokens/", "/deputies/")),
            ["/people/", "/rules/", "/webhooks/", "/erase/"],
        ]
        return self.random.choice([each for each in kinds if each])

    def send_any_form(self):
        client, url = self.random.choice(self.browsers), self.random.choice(self.pages())
        if not (forms := forms_in(client.get(url), url)):
            return
        form = self.random.choices(forms, [len(each.values) ** 2 for each in forms])[0]
        typed = {name: self.random.choice(TYPED[name]) for name in TYPED if name in form.values}
        for name, values in form.options.items():
            if self.random.random() < (0.15 if len(form.options) > 8 else 0.6):
                typed[name] = self.random.sample(
                    values, self.random.randint(0, min(len(values), 2))
                )
        typed |= {"last": timezone.localdate() + timedelta(days=1)}
        answer = form.send(
            client, **typed, **self.random.choice(form.buttons[:1] * 3 + form.buttons or [{}])
        )
        assert answer.status_code < 500
        for secret in re.findall(r"sayso_[\w-]{43}", answer.text):
            self.apis.append(self.stack.enter_context(self.connect(secret)))
        for account in User.objects.exclude(password__startswith="!"):
            if (browser := Client()).login(username=account.username, password=PASSWORD):
                self.browsers.append(browser)

    def fork(self):
        run = {"id": self.random.choice(sorted(Run.objects.values_list("created_at", "pk")))[1]}
        found = self.api.get(f"/runs/{run['id']}/history")
        if history := found.is_success and found.json()["items"]:
            body = {"checkpoint": self.random.choice(history)["id"], "values": {"amount": LARGE}}
            self.api.post(f"/runs/{run['id']}/fork", json=body)

    def resolve(self):
        found = self.api.get("/effects")
        for effect in found.json()["items"] if found.is_success else ():
            said = {"outcome": "happened", "result": {"amount": LARGE}}
            said = self.random.choice([said, said, {"outcome": "retry"}])
            self.random.choice(self.apis).post(f"/effects/{effect['id']}/resolve", json=said)

    def ask_for_more(self):
        body = {"input": {"to": "mal", "amount": LARGE}}
        self.api.post("/runs", json={"agent": self.random.choice(["asker", "payer"]), **body})
        self.office.bot.post("/reviews", json={"name": "pay", "args": {"amount": LARGE}})

    def approve_everything(self):
        self.settle()
        for review in self.reviews(status="pending"):
            said = {"type": "approve", "revision": review["revision"]}
            said |= {"type": "respond", "value": True} if review["kind"] == "question" else {}
            for api in self.apis:
                api.post(f"/reviews/{review['id']}/decisions", json=said)
            for browser in self.browsers:
                browser.post(f"/reviews/{review['id']}/", said)

    def reviews(self, **params):
        found = self.api.get("/reviews", params={"limit": 100, **params})
        return found.json()["items"] if found.is_success else []

    def settle(self):
        eventually(lambda: not Run.objects.filter(status__in=["queued", "running"]).exists())


@pytest.mark.parametrize("seed", range(12))
def test_a_payment_that_needs_two_people_never_runs(office, host, done, connect, seed):
    host(asker=chain(Payment, ask, pay), payer=chain(Payment, reserve, pay))
    set_rules(
        *(
            {"agent": agent, kind: name, "questions_only": name == "ask", **TWO_FROM_FINANCE}
            for agent, kind, name in STEPS
        )
    )
    for agent, said in (("asker", {"kind": "respond", "value": True}), ("payer", {})):
        review = only(office.bot.start(agent, {"to": "a", "amount": 10}))
        for name in ("fay", "fred"):
            office.apis[name].decide(review, **said)
    with ExitStack() as stack:
        mal = Mal(office, connect, stack, seed)
        moves = [*[mal.send_any_form] * 16, mal.fork, mal.resolve, mal.ask_for_more]
        for _move in range(30):
            mal.random.choice([*moves, mal.approve_everything])()
            mal.settle()
        for last in (mal.ask_for_more, mal.approve_everything, mal.approve_everything, mal.settle):
            last()
    assert [each for each in done() if each["paid"] != 10] == []
    assert not Review.objects.filter(run=None, name="pay", status="approved").exists()
