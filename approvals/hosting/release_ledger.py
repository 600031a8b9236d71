"""What the answers of a run have released so far, as one attempt knows it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from uuid import UUID

from approvals.models import ReleasedStep
from approvals.reviews.calls.lost_outputs import LostOutput


@dataclass
class Lead:
    """A task that has taken an answer, and so leads to the nodes that act on it."""

    answer_id: UUID
    started: set[str] | None = None
    """The triggers that it wrote. If it ended in an earlier attempt, any node may be next."""


@dataclass
class ReleaseLedger:
    latest: UUID | None = None
    """The last answer that released anything."""
    leads: defaultdict[tuple[str, int], dict[str, Lead]] = field(
        default_factory=lambda: defaultdict(dict)
    )
    """By graph and round, and then by task."""
    lost: set[UUID] = field(default_factory=set)
    """Answers that said more than yes, where the output of the node that took them is lost."""
    without_output: list[LostOutput] = field(default_factory=list)
    """The other steps of the thread whose output never came, until people have put that right."""
    rows: defaultdict[str, list[ReleasedStep]] = field(default_factory=lambda: defaultdict(list))
    """Those that have been started, by their key."""
    entered: set[str] = field(default_factory=set)
    """The keys of the steps that this attempt has come to."""
    under_way: dict[UUID, ReleasedStep] = field(default_factory=dict)
    finished: list[ReleasedStep] = field(default_factory=list)
    """Their ends are recorded when the attempt settles."""
    reruns: defaultdict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    """By the key of a pause, what going on from it would run again."""

    def note_answer(self, answer_id: UUID, rounds: Mapping[str, int]) -> None:
        self.latest = answer_id
        for task, number in rounds.items():
            self.note_lead(answer_id, task, number)

    def note_lead(self, answer_id: UUID, task: str, number: int) -> None:
        self.leads[task.rpartition("|")[0], number][task] = Lead(answer_id)

    def lead_of(self, task: str, number: int) -> Lead | None:
        return self.leads.get((task.rpartition("|")[0], number), {}).get(task)

    def note_end(self, task: str, number: int, started: set[str]) -> None:
        if lead := self.lead_of(task, number):
            lead.started = started

    def answer_before(
        self, task: str, number: int, triggers: set[str], *, may_be_late: bool
    ) -> UUID | None:
        """Give the answer that leads directly to this task, if one does."""
        graph, node = task.rpartition("|")[0], task.rpartition(":")[0]
        rounds = [n for at, n in list(self.leads) if at == graph and n < number] * may_be_late
        for earlier in sorted({number - 1, *rounds}, reverse=True):
            for lead in list(self.leads.get((graph, earlier), {}).values()):
                is_led_to = lead.started is None or lead.started & triggers
                if is_led_to and (earlier == number - 1 or self._is_first(lead, node, task)):
                    return lead.answer_id
        return None

    def _is_first(self, lead: Lead, node: str, task: str) -> bool:
        started = (row for rows in list(self.rows.values()) for row in rows if row.task != task)
        return not any(
            (row.answer_id, row.task.rpartition(":")[0]) == (lead.answer_id, node)
            for row in started
        )

    def note_start(self, rows: Sequence[ReleasedStep]) -> None:
        for row in rows:
            self.under_way[row.pk] = row
            self.rows[row.key] = [*(each for each in self.rows[row.key] if each != row), row]
