"""The reply that a run's model is writing."""

import json
from typing import Any
from uuid import UUID

from django.http import HttpRequest
from django.views.decorators.http import require_GET

from approvals.accounts.actors import Actor
from approvals.db.frames import Frame
from approvals.domain.states import BUSY, StreamMode
from approvals.models import Run
from approvals.reviews.runs import services as runs
from approvals.reviews.runs.queries import get_run
from approvals.web import streams
from approvals.web.pages import page
from approvals.web.prose import reveal


class Reply(streams.Stream):
    def __init__(self, run: Run) -> None:
        self._run = str(run.id)
        super().__init__(run.thread_id)
        self.listener.is_stale = True

    def wants(self, frame: Frame) -> bool:
        return (frame.run, frame.mode) == (self._run, StreamMode.REPLY)

    def hear(self, frame: Frame) -> None:
        self.unsent = [streams.event("reply", json.dumps(reveal(json.loads(frame.data))))]

    def look(self) -> None:
        if not Run.objects.filter(pk=self._run, status__in=BUSY).exists():
            self.unsent, self.is_over = [streams.event("end", "null")], True


@require_GET
@page
def reply(request: HttpRequest, actor: Actor, run_id: UUID) -> Any:
    run = get_run(actor, run_id)
    if not actor.is_auditor:
        runs.ask_to_stream(run=run, modes=[StreamMode.REPLY])
    return streams.respond(request, Reply(run), {})
