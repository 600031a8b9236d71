"""The admin's page of API tokens."""

from uuid import uuid4

from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from approvals.accounts import tokens
from approvals.domain.errors import Invalid
from approvals.models import Token
from approvals.queries.actors import Actor
from approvals.web.forms.settings import TokenForm
from approvals.web.idempotency import idempotent
from approvals.web.pages import admin_page


@require_http_methods(["GET", "HEAD", "POST"])
@admin_page
@idempotent
def token_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    """A new token is in the answer to its form and nowhere else, so it is shown once."""
    form, secret = TokenForm(request.POST if request.method == "POST" else None), ""
    if form.is_valid():
        given = form.cleaned_data
        issue = tokens.issue_user_token if given["user"] else tokens.issue_agent_token
        name = given["user"].get_username() if given["user"] else given["agent"]
        try:
            secret = issue(actor=actor, name=name, label=given["label"], lasts=given["days"])
            form = TokenForm()
        except Invalid as invalid:
            form.show_problems(invalid)
    listed = Token.objects.select_related("user", "agent")
    listed = listed.order_by(F("revoked_at").desc(nulls_first=True), "-created_at")
    context = {"tokens": listed, "form": form, "secret": secret, "form_key": uuid4()}
    return render(request, "approvals/tokens.html", context, status=422 if form.errors else 200)


@require_POST
@admin_page
def revoke(request: HttpRequest, actor: Actor, pk: int) -> HttpResponse:
    tokens.revoke_token(actor=actor, token=get_object_or_404(Token, pk=pk))
    return redirect("approvals:tokens")
