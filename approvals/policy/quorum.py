"""Counting votes against what a review requires, stage by stage."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from approvals.domain.states import strength
from approvals.policy.verdicts import Requirement


@dataclass(frozen=True)
class Ballot:
    """People are given by their keys."""

    voter: str
    holder: str
    """Whose vote it is: the voter's own, or that of the person whom they stand in for."""
    groups: Collection[str]
    """The holder's."""
    stage: int
    factor: str = ""
    is_requester: bool = False

    def is_named_by(self, rule: Requirement) -> bool:
        return rule.person == self.holder if rule.person else rule.is_for(self.groups)


def bars_requester(rule: Requirement, rules: Sequence[Requirement]) -> bool:
    """Stages are there to have several people look, so the requester fills one only by leave."""
    has_stages = any(other.stage != rule.stage for other in rules)
    return rule.bars_requester or (has_stages and not rule.requester_may_approve)


def keeps_requester_out(rules: Sequence[Requirement]) -> bool:
    """Whether they may only reject it."""
    is_stated = any(rule.bars_requester for rule in rules)
    return is_stated or (bool(rules) and all(bars_requester(rule, rules) for rule in rules))


class Progress:
    """Each person counts in one stage, and for one person, however many groups they are in."""

    def __init__(self, rules: Sequence[Requirement], ballots: Iterable[Ballot]) -> None:
        self.rules, self.ballots = rules, list(ballots)
        self._counted: list[list[Ballot]] = [[] for _ in rules]
        self._seats: dict[str, tuple[int, str]] = {}
        for ballot in self.ballots:
            for place in self._places(ballot):
                self._counted[place].append(ballot)
                seat = ballot.stage, ballot.holder
                self._seats |= {ballot.voter: seat, ballot.holder: seat}

    @property
    def needed(self) -> list[tuple[Requirement, int]]:
        """Each rule that is short of approvals, and by how many, in the order of the stages."""
        short = ((rule, rule.approvals - len(got)) for rule, got in self.tally)
        return [(rule, count) for rule, count in short if count > 0]

    @property
    def tally(self) -> list[tuple[Requirement, list[Ballot]]]:
        return sorted(zip(self.rules, self._counted, strict=True), key=lambda each: each[0].stage)

    @property
    def stage(self) -> int:
        """The one that is open or, once all are satisfied, the last."""
        last = max((rule.stage for rule in self.rules), default=1)
        return min((rule.stage for rule, _ in self.needed), default=last)

    def has_counted(self, person: str) -> bool:
        return person in self._seats

    def counts(self, voter: str, stage: int, factor: str) -> bool:
        counted = (each for got in self._counted for each in got)
        return any((b.voter, b.stage, b.factor) == (voter, stage, factor) for b in counted)

    def after(self, ballot: Ballot) -> "Progress":
        return Progress(self.rules, [*self.ballots, ballot])

    def counted_outside(self, stage: int) -> set[str]:
        """Give those who can no longer fill this stage."""
        return {person for person, (own, _) in self._seats.items() if own != stage}

    def helped_by(self, ballot: Ballot) -> list[Requirement]:
        """Give the rules that this ballot would bring closer."""
        return [self.rules[place] for place in self._places(ballot)]

    def _places(self, ballot: Ballot) -> list[int]:
        seat = ballot.stage, ballot.holder
        if any(self._seats.get(person, seat) != seat for person in (ballot.voter, ballot.holder)):
            return []
        # Someone who is asked as well is one more person, and takes nobody else's place.
        is_asked = any(rule.person == ballot.holder for rule in self.rules)
        return [
            place
            for place, (rule, got) in enumerate(zip(self.rules, self._counted, strict=True))
            if rule.stage == ballot.stage
            and ballot.is_named_by(rule)
            and bool(rule.person) == is_asked
            and not (ballot.is_requester and bars_requester(rule, self.rules))
            and strength(ballot.factor) >= strength(rule.confirm)
            and len(got) < rule.approvals
            and all(each.holder != ballot.holder for each in got)
        ]


def can_be_met(needs: Sequence[Sequence[tuple[Collection[str], int]]]) -> bool:
    """Say whether there are people enough, given each stage's rules as (candidates, count).

    One person can satisfy several rules of a stage, so this finds no fault where only that
    overlap decides. It never calls a request hopeless that is not.
    """
    if any(len(people) < count for stage in needs for people, count in stage):
        return False
    hardest = (min(stage, key=lambda need: len(need[0]) - need[1]) for stage in needs if stage)
    seats = [people for people, count in hardest for _ in range(count)]
    taken: dict[str, int] = {}

    def fill(seat: int, tried: set[str]) -> bool:
        for person in sorted(set(seats[seat]) - tried, key=taken.__contains__):
            tried.add(person)
            if person not in taken or fill(taken[person], tried):
                taken[person] = seat
                return True
        return False

    return all(fill(seat, set()) for seat in range(len(seats)))
