"""The admin's pages of webhook endpoints and their deliveries."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from approvals.accounts.actors import Actor
from approvals.db.paging import paginate
from approvals.domain.states import Medium
from approvals.models import Delivery, Endpoint
from approvals.notifications import webhooks
from approvals.reviews import changes
from approvals.reviews.changes.webhooks import AddWebhook, DeleteWebhook, SwitchWebhook
from approvals.web.forms.settings import EndpointForm
from approvals.web.idempotency import idempotent
from approvals.web.pages import admin_page


@require_http_methods(["GET", "HEAD", "POST"])
@admin_page
@idempotent
def endpoints(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = EndpointForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        agent = form.cleaned_data["agent"]
        change = AddWebhook(**form.cleaned_data | {"agent": agent and agent.name})
        return redirect(changes.submit(actor=actor, change=change) or change.endpoint or "")
    context = {"endpoints": Endpoint.objects.select_related("agent"), "form": form}
    return render(request, "approvals/webhooks.html", context, status=422 if form.errors else 200)


@require_http_methods(["GET", "HEAD", "POST"])
@admin_page
@idempotent
def endpoint_page(request: HttpRequest, actor: Actor, pk: int) -> HttpResponse:
    endpoint = get_object_or_404(Endpoint, pk=pk)
    if "delete" in request.POST:
        deletion = DeleteWebhook(pk=pk, url=endpoint.url)
        return redirect(changes.submit(actor=actor, change=deletion) or "approvals:webhooks")
    if "enabled" in request.POST:
        switch = SwitchWebhook(pk=pk, url=endpoint.url, enabled=request.POST["enabled"] == "yes")
        return redirect(changes.submit(actor=actor, change=switch) or endpoint)
    log = Delivery.objects.filter(medium=Medium.WEBHOOK, recipient=endpoint.pk)
    listed = paginate(log, "-created_at", cursor=request.GET.get("cursor"))
    return render(request, "approvals/webhook.html", {"endpoint": endpoint, "page": listed})


@require_POST
@admin_page
@idempotent
def redeliver(request: HttpRequest, actor: Actor, pk: int, delivery_id: UUID) -> HttpResponse:
    endpoint = get_object_or_404(Endpoint, pk=pk)
    webhooks.redeliver(actor=actor, endpoint=endpoint, delivery_id=delivery_id)
    return redirect(endpoint)
