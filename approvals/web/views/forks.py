"""Forking a run from one of its checkpoints."""

from functools import partial
from uuid import UUID, uuid4

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import (
    require_http_methods,
)

from approvals.accounts.actors import Actor, require_admin
from approvals.reviews import request_keys
from approvals.reviews.forks import services as forks
from approvals.reviews.forks.queries import done_in_family
from approvals.reviews.runs.history import get_checkpoint, states_at
from approvals.reviews.runs.queries import (
    get_run,
)
from approvals.web.forms.inputs import ForkForm
from approvals.web.pages import page


@require_http_methods(["GET", "HEAD", "POST"])
@page
def fork(request: HttpRequest, actor: Actor, run_id: UUID, key: str) -> HttpResponse:
    run = get_run(actor, run_id)
    require_admin(actor)
    checkpoint = get_checkpoint(run, key)
    state = states_at([checkpoint])[checkpoint.key]
    data = request.POST if request.method == "POST" else None
    form = ForkForm(data, agent=run.agent, state=state)
    if form.is_valid():
        with form.catching_problems():
            edits = form.edits()
            start = partial(forks.fork_run, actor=actor, run_id=run.id, checkpoint=key)
            fork_id = request_keys.once(
                actor=actor,
                key=request.POST.get("form_key"),
                request=[request.path, edits],
                create=lambda: start(values=edits).id,
            )
            return redirect("approvals:run", fork_id)
    context = {
        "run": run,
        "checkpoint": checkpoint,
        "state": state,
        "form": form,
        "form_key": uuid4(),
        "done": done_in_family(run, itself_too=True),
    }
    return render(request, "approvals/runs/fork.html", context, status=422 if form.errors else 200)
