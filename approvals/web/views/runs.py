"""The list of runs, and one run."""

import json
from typing import Any
from uuid import UUID, uuid4

from django import forms
from django.db.models import Count, Q, Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import (
    require_GET,
    require_POST,
    require_safe,
)

from approvals.accounts.actors import Actor
from approvals.audit.chain import cancellation_of
from approvals.db.frames import Frame
from approvals.db.paging import paginate
from approvals.db.periods import within
from approvals.domain.states import BUSY, EffectStatus, RunStatus, StreamMode
from approvals.models import Agent, Review, Run
from approvals.reviews.queries import reviews_of
from approvals.reviews.runs import services as runs
from approvals.reviews.runs.queries import (
    can_be_retried,
    cut_off_after_an_answer,
    failed_after_an_answer,
    get_run,
    may_control,
    reading_as,
    search_runs,
    started,
    visible_runs,
)
from approvals.web import streams, timeline
from approvals.web.fork_origins import origin_of
from approvals.web.forms.filters import RunFilter
from approvals.web.forms.inputs import InputForm
from approvals.web.idempotency import idempotent
from approvals.web.pages import page
from approvals.web.prose import reveal
from approvals.web.views.starting import start_once

_RELATIVES_SHOWN = 20
_ACTIONS_SHOWN = 50


@require_safe
@page
def run_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    filters = RunFilter(request.GET)
    filters.offer("agent", Agent.objects.filter(hosted=True).values_list("name", flat=True))
    given = dict(filters.given)
    shown_as = reading_as(given.pop("status")) if "status" in given else Q()
    period = within("created_at", given.pop("since", None), given.pop("until", None))
    found = search_runs(actor, **given).filter(shown_as, period).defer("state", "traceback")
    listed = paginate(found, "-created_at", cursor=request.GET.get("cursor"))
    return render(request, "approvals/runs/list.html", {"page": listed, "run_filters": filters})


@require_safe
@page
def run_page(request: HttpRequest, actor: Actor, run_id: UUID) -> HttpResponse:
    run = get_run(actor, run_id)
    return _show(request, actor, run, _follow_up_form(run, None))


@require_POST
@page
def follow_up(request: HttpRequest, actor: Actor, run_id: UUID) -> HttpResponse:
    run = get_run(actor, run_id)
    form = _follow_up_form(run, request)
    if form.is_valid() and form.fields and not form.has_anything:
        form.add_error(next(iter(form.fields)), _("Say what the agent should do next."))
    if form.is_valid():
        with form.catching_problems():
            more = {"thread_id": run.thread_id, "context": run.context, "config": run.config}
            more |= {"requester": run.requester} if run.requester else {}
            return redirect("approvals:run", start_once(request, actor, run.agent, form, **more))
    return _show(request, actor, run, form)


@require_POST
@page
@idempotent
def cancel(request: HttpRequest, actor: Actor, run_id: UUID) -> HttpResponse:
    runs.cancel_run(actor=actor, run_id=run_id)
    return redirect("approvals:run", run_id)


@require_POST
@page
@idempotent
def retry(request: HttpRequest, actor: Actor, run_id: UUID) -> HttpResponse:
    runs.retry_run(actor=actor, run_id=run_id)
    return redirect("approvals:run", run_id)


class Reply(streams.Stream):
    """The reply that a run's model is writing."""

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


def _follow_up_form(run: Run, request: HttpRequest | None) -> InputForm:
    return InputForm(request, {**run.agent.input_schema, "required": []})


def _show(request: HttpRequest, actor: Actor, run: Run, form: forms.Form) -> HttpResponse:
    steps = paginate(run.steps.all(), "-created_at", cursor=request.GET.get("cursor"))
    reviews = list(reviews_of(run).select_related("effect"))
    others = visible_runs(actor).defer("state").exclude(pk=run.pk).order_by("-created_at")
    thread = list(others.filter(thread_id=run.thread_id)[:_RELATIVES_SHOWN])
    is_latest = all(other.created_at < run.created_at for other in thread)
    lacks_steps = run.pruned and not run.steps.exists()  # An erasure leaves them.
    context = {
        "run": run,
        "lacks_steps": lacks_steps,
        "rows_path": run.get_absolute_url(),
        "steps": steps,
        "entries": timeline.entries(run, steps.items[::-1], reviews),
        "path": timeline.path_taken(run),
        "totals": run.steps.aggregate(
            count=Count("task", distinct=True), read=Sum("tokens_in"), written=Sum("tokens_out")
        ),
        "requests": [
            each for each in reviews if lacks_steps or each.is_pending or _is_unknown(each)
        ],
        "actions": [each for each in reviews if _was_acted_on(each)][:_ACTIONS_SHOWN],
        "result": run.status == RunStatus.SUCCEEDED and timeline.result_of(run, steps.items),
        "fork": run.parent_id and origin_of(run),
        "cancellation": run.status == RunStatus.CANCELLED and cancellation_of(run),
        "can_be_retried": run.status == RunStatus.FAILED and can_be_retried(run),
        "may_have_acted": run.status == RunStatus.FAILED and failed_after_an_answer(run),
        "cut_off": [] if run.is_unfinished else cut_off_after_an_answer(run),
        "thread": thread,
        "forks": others.filter(parent=run)[:_RELATIVES_SHOWN],
        "may_control": may_control(actor, run),
        "may_follow_up": started(actor, run)
        and is_latest
        and run.agent.hosted
        and not (run.is_unfinished or run.pruned),
        "form": form,
        "form_key": uuid4(),
    }
    return render(request, "approvals/runs/page.html", context, status=422 if form.errors else 200)


def _was_acted_on(review: Review) -> bool:
    """Leave out questions, and steps that only a rule's name made into a request."""
    is_asked = not review.automatic or review.requirements
    return bool(is_asked and not review.is_question and not review.is_moot)


def _is_unknown(review: Review) -> bool:
    return hasattr(review, "effect") and review.effect.status == EffectStatus.UNKNOWN
