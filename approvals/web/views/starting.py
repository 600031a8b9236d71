"""Starting a run."""

from uuid import UUID, uuid4

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods, require_safe

from approvals.domain.errors import Invalid
from approvals.models import Agent
from approvals.queries.actors import Actor
from approvals.queries.agents import hosted_agents, startable_agent
from approvals.services import request_keys, runs
from approvals.web.forms.schema import SchemaForm
from approvals.web.pages import page


@require_safe
@page
def choose_agent(request: HttpRequest, actor: Actor) -> HttpResponse:
    return render(request, "approvals/agents.html", {"agents": hosted_agents()})


@require_http_methods(["GET", "HEAD", "POST"])
@page
def start(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    agent = startable_agent(name)
    form = SchemaForm(
        request.POST if request.method == "POST" else None,
        schema=agent.input_schema,
        label=_("Input"),
    )
    if form.is_valid():
        try:
            return redirect("approvals:run", start_once(request, actor, agent, form))
        except Invalid as invalid:
            form.show_problems(invalid)
    elif (example := request.GET.get("example")) in agent.examples:
        form.suggest(agent.examples[example])
    context = {"agent": agent, "form": form, "form_key": uuid4()}
    return render(request, "approvals/start.html", context, status=422 if form.errors else 200)


def start_once(
    request: HttpRequest, actor: Actor, agent: Agent, form: SchemaForm, thread_id: str | None = None
) -> UUID:
    """A double click, or a form sent again after a lost answer, starts one run."""
    return request_keys.once(
        actor=actor,
        key=request.POST.get("form_key"),
        request=[agent.name, form.value],
        create=lambda: (
            runs.start_run(
                actor=actor, agent_name=agent.name, graph_input=form.value, thread_id=thread_id
            ).id
        ),
    )
