"""However people stand in, hand over and edit, nothing runs with fewer than its rules ask."""

from collections import Counter
from contextlib import suppress
from datetime import timedelta
from itertools import combinations

import time_machine
from hypothesis import Phase, settings, stateful
from hypothesis import strategies as st

from approvals.accounts.actors import Actor
from approvals.domain.errors import Refusal
from approvals.domain.states import Channel
from approvals.models import Deputyship
from approvals.reviews import handover
from approvals.reviews.decisions import turns
from tests.policy.parts import DIRECTOR, GROUPS, MANAGER, TABLE, stand_in, user, waited_for
from tests.support.rules import set_rules

people = st.sampled_from(list(GROUPS))
amounts, centres = st.sampled_from([20000, 600]), st.sampled_from(["CC-ENG", "CC-OPS", "CC-HR"])


def test_no_payment_runs_with_fewer_people_than_its_rules_ask(company):
    seen = Counter()

    class Machine(stateful.RuleBasedStateMachine):
        @stateful.initialize(
            managers=st.integers(1, 2), away=st.lists(st.tuples(people, people), max_size=4)
        )
        def begin(self, managers, away):
            self.managers, self.stood_in = managers, set()
            set_rules({**MANAGER, "approvals": managers}, DIRECTOR)
            Deputyship.objects.all().delete()
            for deputy, person in away:
                self.name_a_deputy(deputy, person)
            self.ask(20000)

        def ask(self, amount):
            self.review, self.asked, self.centres = company.ask(amount), set(), {"CC-ENG"}

        @stateful.rule(deputy=people, person=people)
        def name_a_deputy(self, deputy, person):
            with suppress(Refusal):  # Of themselves, or of days that they have already.
                stand_in(deputy, person)
                self.stood_in.add((deputy, person))
            turns.refresh_stale()

        @stateful.rule()
        def let_a_week_pass(self):
            clock.shift(timedelta(days=7))
            turns.refresh_stale()

        @stateful.rule(order=st.lists(people, min_size=1, max_size=4))
        def try_to_approve(self, order):
            for name in order:
                company.vote(name, self.review)

        @stateful.rule(places=st.lists(st.integers(0, 9), min_size=1, max_size=4))
        def approve_in_turn(self, places):
            """Whoever has it under "For me" can approve it."""
            for place in places:
                if names := sorted(waited_for(self.review)):
                    status = company.vote(names[place % len(names)], self.review)
                    assert status in ("pending", "approved")

        @stateful.rule(who=st.none() | people, amount=amounts, centre=centres)
        def edit(self, who, amount, centre):
            who = who or min(waited_for(self.review), default="dora")
            if company.edit(who, self.review, amount=amount, cost_centre=centre) in (
                "pending",
                "approved",
            ):
                self.centres.add(centre)

        @stateful.rule(who=st.sampled_from(["eve", "dora"]), to=people, is_asking=st.booleans())
        def hand_over(self, who, to, is_asking):
            with suppress(Refusal):
                act = handover.also_ask if is_asking else handover.assign
                act(
                    actor=Actor(Channel.WEB, user=user(who)),
                    review_id=self.review["id"],
                    user=user(to),
                )
                self.asked |= {to} if is_asking else set()

        def teardown(self):
            """Most requests are left half approved, where they would prove little."""
            if hasattr(self, "review"):
                self.approve_in_turn([0] * 6)
                self.what_can_be_claimed_had_its_people()
                # Or each later example would look again at whose turn it is.
                company.bot.post(f"/reviews/{self.review['id']}/withdraw")

        @stateful.invariant()
        def what_can_be_claimed_had_its_people(self):
            if not company.bot.post(f"/reviews/{self.review['id']}/claim").is_success:
                return
            review = company.bot.review(self.review)
            votes = [d for d in review["decisions"] if d["revision"] == review["revision"]]
            seats = [(d["user"], d["on_behalf_of"] or d["user"]) for d in votes]
            assert all(seat in self.stood_in for seat in seats if seat[0] != seat[1])
            groups = {TABLE.get(centre, ["controllers"])[0] for centre in self.centres}
            assert self._is_enough(seats, groups, review["args"]["amount"] > 10000), seats
            seen.update(paid=1, edited=review["revision"] > 1, asked=bool(self.asked))
            seen.update(deputies=any(voter != holder for voter, holder in seats))
            self.ask(20000)

        def _is_enough(self, seats, groups, needs_director):
            """Look for votes that share no person, and that meet the policy in its order."""

            def meets(chosen):
                names = [name for seat in chosen for name in set(seat)]
                holders = [holder for _, holder in chosen]
                staff = [name for name in holders if name not in self.asked]
                managers = staff[: len(staff) - needs_director]
                return (
                    len(names) == len(set(names))
                    and self.asked <= set(holders)
                    and all(sum(g in GROUPS[m] for m in managers) >= self.managers for g in groups)
                    and (not needs_director or "directors" in GROUPS[staff[-1]])
                )

            sizes = range(1, len(seats) + 1)
            return any(meets(each) for size in sizes for each in combinations(seats, size))

    with time_machine.travel(timedelta()) as clock:
        stateful.run_state_machine_as_test(
            Machine,
            settings=settings(max_examples=25, stateful_step_count=25, phases=[Phase.generate]),
        )
    assert all(seen[kind] for kind in ("paid", "edited", "asked", "deputies")), seen
