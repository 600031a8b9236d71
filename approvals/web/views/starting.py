"""Starting a run."""

from functools import partial
from typing import Any
from uuid import UUID, uuid4

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from approvals.accounts.actors import Actor, refuse_auditor
from approvals.domain.errors import Invalid
from approvals.domain.states import StreamMode
from approvals.models import Agent
from approvals.reviews import request_keys
from approvals.reviews.agents.queries import hosted_agents, startable_agent
from approvals.reviews.runs import services as runs
from approvals.web import subrequests
from approvals.web.forms.inputs import InputForm
from approvals.web.forms.schema import SchemaForm
from approvals.web.pages import page


@require_safe
@page
def choose_agent(request: HttpRequest, actor: Actor) -> HttpResponse:
    refuse_auditor(actor)
    return render(request, "approvals/agents.html", {"agents": hosted_agents()})


@require_http_methods(["GET", "HEAD", "POST"])
@page
def start(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    refuse_auditor(actor)
    agent = startable_agent(name)
    data = request.POST if request.method == "POST" else None
    form = InputForm(None if data is None else request, agent.input_schema)
    needs_context = bool(agent.context_schema.get("properties"))
    context_form = SchemaForm(data, schema=agent.context_schema, prefix="context")
    is_empty = form.is_valid() and bool(form.fields) and not form.has_anything
    is_meant = not is_empty or "empty" in request.POST
    if form.is_valid() and is_meant and (not needs_context or context_form.is_valid()):
        try:
            given = context_form.value if needs_context else None
            return redirect("approvals:run", start_once(request, actor, agent, form, context=given))
        except Invalid as invalid:
            is_about_context = invalid.problems[0].path[:1] == ("context",)
            (context_form if is_about_context else form).show_problems(invalid)
    elif (example := request.GET.get("example")) in agent.examples:
        form.suggest(agent.examples[example])
    context = {
        "agent": agent,
        "form": form,
        "context_form": context_form if needs_context else None,
        "is_empty": is_empty,
        "form_key": uuid4(),
    }
    return render(request, "approvals/start.html", context, status=200 if data is None else 422)


def start_once(
    request: HttpRequest, actor: Actor, agent: Agent, form: SchemaForm, **more: Any
) -> UUID:
    """A double click, or a form sent again after a lost answer, starts one run."""
    start = partial(runs.start_run, actor=actor, agent_name=agent.name, graph_input=form.value)
    # The page that comes next shows the reply as it is written, if the server can tell it.
    modes = [StreamMode.REPLY] * subrequests.is_marked(request)
    return request_keys.once(
        actor=actor,
        key=request.POST.get("form_key"),
        request=[agent.name, form.value, more],
        create=lambda: start(stream_modes=modes, **more).id,
    )
