"""Whatever people, rules and the clock do, what is paid is what a simple model says may be."""

from dataclasses import dataclass, field
from datetime import timedelta
from itertools import count

import time_machine
from hypothesis import settings, stateful
from hypothesis import strategies as st

from tests.graphs.plain import chain
from tests.support.api import only
from tests.support.graphs import Payment, pay
from tests.support.rules import PAY, enforce_deadlines, set_rules

RULES = {
    "none": [],
    "two": [{**PAY, "when": "args.amount > 100", "approvals": 2, "expires_in": "1h"}],
    "allow": [{**PAY, "then": "allow"}],
    "deny": [{**PAY, "then": "deny"}],
}
amounts, people = st.sampled_from([5, 900, 7000]), st.sampled_from(["ana", "ben"])


@dataclass
class Expected:
    id: str
    to: str
    amount: int
    status: str = "waiting"
    needs_two: bool = False
    is_old: bool = False
    votes: set = field(default_factory=set)


def test_the_promise_holds(host, api, api_as, done):
    host(payment=chain(Payment, pay))
    reviewers, payees = {name: api_as(name) for name in ("ana", "ben")}, map(str, count())

    class Machine(stateful.RuleBasedStateMachine):
        runs = stateful.Bundle("runs")

        def __init__(self):
            super().__init__()
            self.expected = []
            self.change_rules("two")

        @stateful.initialize(target=runs, amount=amounts)
        def start_with_one(self, amount):
            return self.start(amount)

        @stateful.rule(target=runs, amount=amounts)
        def start(self, amount):
            to = next(payees)
            run = Expected(api.start("payment", {"to": to, "amount": amount})["id"], to, amount)
            run.status = "succeeded" if self.mode == "allow" else "waiting"
            self.expected.append(run)
            self.tighten()
            return run

        @stateful.rule(mode=st.sampled_from(list(RULES)))
        def change_rules(self, mode):
            set_rules(*RULES[mode])
            self.mode = mode
            self.tighten()

        def tighten(self):
            for run in self.expected:
                if run.status == "waiting":
                    run.needs_two |= self.mode == "two" and run.amount > 100
                    if self.mode == "deny" or (run.needs_two and run.is_old):
                        run.status = "rejected"

        def vote(self, run, who):
            run.votes.add(who)
            run.status = "succeeded" if len(run.votes) > run.needs_two else "waiting"
            self.tighten()

        @stateful.rule(
            run=runs,
            who=people,
            kind=st.sampled_from(["approve", "edit", "reject"]),
            amount=amounts,
        )
        def decide(self, run, who, kind, amount):
            for review in api.get("/reviews", params={"run": run.id}).json()["items"]:
                more = {"args": {"to": run.to, "amount": amount}} if kind == "edit" else {}
                is_taken = reviewers[who].send_decision(review, kind, **more).is_success
                assert is_taken == (
                    run.status == "waiting" and not (kind == "approve" and who in run.votes)
                )
                if is_taken and kind == "reject":
                    run.status = "rejected"
                elif is_taken:
                    if kind == "edit":
                        run.needs_two = (run.needs_two or self.mode == "two") and amount > 100
                        run.amount, run.votes = amount, set()
                    self.vote(run, who)

        @stateful.rule(run=runs)
        def cancel(self, run):
            assert api.post(f"/runs/{run.id}/cancel").is_success == (run.status == "waiting")
            run.status = "cancelled" if run.status == "waiting" else run.status

        @stateful.rule(run=runs)
        def redeliver(self, run):
            host.redeliver({"id": run.id})

        @stateful.rule()
        def let_two_hours_pass(self):
            clock.shift(timedelta(hours=2))
            for run in self.expected:
                run.is_old = True
            self.tighten()

        @stateful.invariant()
        def only_what_was_approved_is_paid_and_once(self):
            enforce_deadlines()
            for run in self.expected:
                actual = api.settled(run.id)
                assert actual["status"] == run.status
                assert run.status != "waiting" or only(actual)["args"]["amount"] == run.amount
                paid = [line["paid"] for line in done() if line["to"] == run.to]
                assert paid == [run.amount] * (run.status == "succeeded")

    with time_machine.travel(timedelta()) as clock:
        stateful.run_state_machine_as_test(
            Machine, settings=settings(max_examples=20, stateful_step_count=15)
        )
