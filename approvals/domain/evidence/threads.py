"""All that a hosted agent's thread has read and written, as the sources to trace values through."""

from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain
from typing import Protocol

from approvals.domain.evidence import messages as reading
from approvals.domain.evidence.messages import Message
from approvals.domain.evidence.sources import Source
from approvals.domain.evidence.tracing import sources_in
from sayso_client.shared.values import Json


class Step(Protocol):
    @property
    def task(self) -> str: ...
    @property
    def path(self) -> str: ...
    @property
    def changes(self) -> Json: ...
    @property
    def asked_a_model(self) -> bool: ...


def sources_of(
    inputs: Sequence[Json],
    answers: Sequence[Json],
    steps: Sequence[Step],
    messages: Sequence[Message],
    declared: Collection[str],
    shown: Callable[[Json], Json] = lambda value: value,
) -> Iterator[Source]:
    """`declared` names the nodes that are sources. `shown` takes secrets and files out."""
    holders = {step.task.rpartition("|")[0] for step in steps}

    def written_by(step: Step) -> Source | None:
        if not (changes := _without_messages(step.changes)):
            return None
        is_plain = not (step.asked_a_model or step.task in holders)
        by = "node" if is_plain and step.path in declared else "model"
        return Source(by, shown(changes), step.path if is_plain else "")  # type: ignore[arg-type]

    yield from (Source("input", shown(_without_messages(given))) for given in inputs)
    yield from (Source("person", answer) for answer in answers)
    written = [(written_by(step), _results_in(shown(step.changes))) for step in steps]
    first, *later = [_results_in(shown(each)) if type(each) is dict else [] for each in inputs]
    written.insert(0, (None, first))
    # A thread may open with a history. Any result that a caller or a fork adds later is their word.
    claimed = set(chain(*later)) - {text for _source, results in written for text in results}
    told = (
        Source("input", each.content) if each.by == "tool" and each.given in claimed else each
        for each in sources_in(messages)
    )
    yield from _in_order(told, written)


def _in_order(
    told: Iterable[Source], steps: Iterable[tuple[Source | None, Sequence[str]]]
) -> Iterator[Source]:
    """Put what nodes wrote to the state among the sources of the conversation.

    Each step comes with the texts of the tool results that it added.
    """
    waiting = deque(told)
    left = Counter(each.given for each in waiting if each.by == "tool")
    while waiting and waiting[0].by not in ("tool", "model"):
        yield waiting.popleft()
    for written, results in steps:
        for text in results:
            while left[text] and waiting:
                yield (source := waiting.popleft())
                if source.by == "tool":
                    left[source.given] -= 1
                    if source.given == text:
                        break
        if written:
            yield written
    yield from waiting


def _results_in(changes: Json) -> list[str]:
    added = [value for name, value in changes.items() if _is_conversation(name, value)]
    listed = (each if isinstance(each, list) else [each] for each in added)
    return [m["text"] for each in listed for m in reading.read(each) if m["role"] == "tool"]


def _without_messages(value: Json) -> Json:
    if not isinstance(value, dict):
        return None if _is_conversation("", value) else value
    return {name: item for name, item in value.items() if not _is_conversation(name, item)}


def _is_conversation(name: str, value: Json) -> bool:
    return name == "messages" or bool(
        isinstance(value, list) and value and all(map(is_message, value))
    )


def is_message(value: object) -> bool:
    return isinstance(value, dict) and bool({"role", "type"} & value.keys()) and "content" in value
