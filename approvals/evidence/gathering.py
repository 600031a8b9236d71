"""Gathering what a reviewer is shown beside a request, and remembering what has succeeded."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from approvals.domain import files
from approvals.domain.evidence import checks, tracing
from approvals.domain.evidence.leaves import leaves_in
from approvals.domain.evidence.messages import Message
from approvals.domain.evidence.sources import Source
from approvals.domain.states import ReviewKind
from approvals.evidence.files import is_kept, keep, pages_in
from approvals.models import Effect, KnownValue
from sayso_client.dialects import Request
from sayso_client.shared.values import Json, JsonObject

MOST_FILES = 20


class Gatherer:
    """Use it outside any transaction. `call` takes a function to the database."""

    def __init__(self, call: Callable[..., Any] = lambda function, *args: function(*args)) -> None:
        self._call = call
        self._found: dict[str, files.Inline] = {}

    def copy(self) -> "Gatherer":
        """For one request, whose own files the next must not get."""
        other = Gatherer(self._call)
        other._found = dict(self._found)
        return other

    def without_files(self, value: Json) -> Json:
        """Leave a reference in each one's place, and note it."""

        def note(file: files.Inline) -> JsonObject:
            self._found.pop(file.digest, None)
            self._found[file.digest] = file
            return file.reference()

        return files.replaced(value, note)

    def added_to(
        self, request: Request, messages: Sequence[Message], sources: Sequence[Source] | None
    ) -> Request:
        """With no `sources`, nothing is traced."""
        content, schema = request.content, request.schema
        is_action = request.kind == ReviewKind.ACTION
        kept = self.kept_with(content, schema if is_action else None)
        evidence = {}
        if sources is not None and is_action:
            evidence = tracing.trace(content, schema, sources, written=request.written)
        return replace(request, evidence=evidence, messages=messages, files=[*request.files, *kept])

    def kept_with(self, content: Json, schema: JsonObject | None) -> list[JsonObject]:
        """Store its files and the latest of those that came before, and give their references."""
        self.without_files(content)
        for leaf in leaves_in(content, schema) if schema else ():
            if files.takes_a_file(leaf.schema) and (file := files.inline(leaf.value, leaf.schema)):
                self._found.setdefault(file.digest, file)
        latest = list(self._found.values())[-MOST_FILES:]
        for file in latest:
            if file.content is not None and not self._call(is_kept, file.digest):
                self._call(keep, file.content, pages_in(file.content))
        return [file.reference() for file in latest]


def remember(effect: Effect) -> None:
    """Its values are no longer new."""
    review = effect.review
    keys = checks.keys_in(leaves_in(effect.args, review.schema))
    # Sorted, so that two transactions never wait for each other's rows.
    rows = [
        KnownValue(agent_id=review.agent_id, step=review.name, key=k, host=keys[k])
        for k in sorted(keys)
    ]
    KnownValue.objects.bulk_create(rows, ignore_conflicts=True)
