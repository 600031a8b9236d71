"""The page of API tokens: one's own or, for an admin, all."""

from uuid import uuid4

from django.db.models import F, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST

from approvals.accounts import tokens
from approvals.accounts.actors import Actor, token_digest
from approvals.domain.changes import ChangeKind
from approvals.domain.states import ReviewKind, ReviewStatus
from approvals.models import Review, Token
from approvals.reviews import changes
from approvals.reviews.changes.accounts import AddToken
from approvals.reviews.queries import visible_reviews
from approvals.web.forms.tokens import TokenForm
from approvals.web.idempotency import idempotent
from approvals.web.pages import page, personal


@require_http_methods(["GET", "HEAD", "POST"])
@page
@idempotent
@personal
def token_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    """A new token is in the answer to its form and nowhere else, so it is shown once."""
    form = TokenForm(request.POST if request.method == "POST" else None, actor=actor)
    secret, waiting, is_an_agents = "", None, False
    if form.is_valid():
        with form.catching_problems():
            secret, waiting = _issue(actor, form)
            form, is_an_agents = TokenForm(actor=actor), bool(form.cleaned_data.get("agent"))
    own = Q() if actor.is_admin else Q(user=actor.user) | Q(requester=actor.user)
    listed = Token.objects.filter(own).select_related("user", "agent", "requester")
    context = {
        "tokens": listed.order_by(F("revoked_at").desc(nulls_first=True), "-created_at"),
        "proposed": visible_reviews(actor).filter(
            kind=ReviewKind.CHANGE, name=ChangeKind.ADD_TOKEN, status=ReviewStatus.PENDING
        ),
        "form": form,
        "secret": secret,
        "agent_secret": secret if is_an_agents else "",
        "site_url": request.build_absolute_uri(reverse("approvals:inbox")),
        "waiting": waiting,
        "form_key": uuid4(),
    }
    return render(request, "approvals/tokens.html", context, status=422 if form.errors else 200)


def _issue(actor: Actor, form: TokenForm) -> tuple[str, Review | None]:
    assert actor.user is not None
    if not (agent := form.cleaned_data.get("agent")):
        name = actor.user.get_username()
        return tokens.issue_user_token(actor=actor, name=name, **form.terms()), None
    secret, requester = tokens.new_secret(), form.cleaned_data["requester"]
    change = AddToken(
        name=agent,
        digest=token_digest(secret),
        requester=requester and requester.get_username(),
        **form.terms(),
    )
    return secret, changes.submit(actor=actor, change=change)


@require_POST
@page
@personal
def revoke(request: HttpRequest, actor: Actor, pk: int) -> HttpResponse:
    tokens.revoke_token(actor=actor, token=get_object_or_404(Token, pk=pk))
    return redirect("approvals:tokens")
