"""The pages that only the demo has."""

from importlib import import_module
from ipaddress import ip_address

from allauth.account.views import LoginView
from django.contrib.auth import login
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST, require_safe

from approvals.accounts.actors import Actor
from approvals.accounts.people import user_named
from approvals.standalone.demo import history, mailbox
from approvals.standalone.demo.samples import ACCOUNTS
from approvals.web.pages import page
from sayso_client.shared import money

choose_account = LoginView.as_view(
    template_name="approvals/demo/sign_in.html", extra_context={"accounts": ACCOUNTS}
)


@require_POST
def sign_in(request: HttpRequest, name: str) -> HttpResponse:
    # The demo listens on loopback only. This also refuses a proxy on the same machine.
    relayed = "X-Forwarded-For" in request.headers or "Forwarded" in request.headers
    if name not in ACCOUNTS or relayed or not ip_address(request.META["REMOTE_ADDR"]).is_loopback:
        raise Http404
    login(request, user_named(name))
    target = request.POST.get("next", "")
    return redirect(
        target
        if target.startswith("/") and url_has_allowed_host_and_scheme(target, None)
        else "approvals:inbox"
    )


@require_safe
@page
def outside_world(request: HttpRequest, actor: Actor) -> HttpResponse:
    ledger = import_module("approvals.examples.ledger")
    balances: dict[str, dict[str, str]] = {}
    for row in ledger.balances():
        # Sales are credits. The sign is kept otherwise, since refunds can overdraw the bank.
        amount = -row["amount"] if row["account"] == "Sales" else row["amount"]
        shown = money.show(amount, row["currency"])
        balances.setdefault(row["currency"], {})[row["account"]] = shown
    refunds = [{**r, "shown": money.show(r["amount"], r["currency"])} for r in ledger.refunds()]
    payouts = [{**p, "shown": money.show(p["amount"], p["currency"])} for p in ledger.payouts()]
    context = {
        "balances": balances,
        "refunds": refunds,
        "payouts": payouts,
        "mail": mailbox.received(),
    }
    return render(request, "approvals/demo/outside_world.html", context)


@require_POST
@page
def more_samples(request: HttpRequest, actor: Actor) -> HttpResponse:
    history.ask_until_one_waits()
    return redirect("approvals:inbox")
