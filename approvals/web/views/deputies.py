"""Naming who stands in for someone who is away."""

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_http_methods, require_POST

from approvals.accounts import deputies
from approvals.accounts.actors import Actor, refuse_auditor
from approvals.reviews import changes
from approvals.reviews.changes.accounts import NameDeputy
from approvals.web.forms.colleagues import DeputyForm
from approvals.web.idempotency import idempotent
from approvals.web.pages import page


@require_http_methods(["GET", "HEAD", "POST"])
@page
@idempotent
def deputy_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    refuse_auditor(actor)
    data = request.POST if request.method == "POST" else None
    form = DeputyForm(data, actor=actor, person=request.GET.get("person", ""))
    if form.is_valid():
        with form.catching_problems():
            given = {"person": actor.user, **form.cleaned_data}
            given |= {name: str(given[name].pk) for name in ("person", "deputy")}
            change = NameDeputy(**given, time_zone=timezone.get_current_timezone_name())
            return redirect(changes.submit(actor=actor, change=change) or "approvals:deputies")
    own = Q() if actor.is_admin else Q(person=actor.user) | Q(deputy=actor.user)
    context = {"form": form, "deputyships": deputies.upcoming().filter(own)}
    return render(request, "approvals/deputies.html", context, status=422 if form.errors else 200)


@require_POST
@page
@idempotent
def remove(request: HttpRequest, actor: Actor, pk: int) -> HttpResponse:
    deputies.remove_deputy(actor=actor, pk=pk)
    return redirect("approvals:deputies")
