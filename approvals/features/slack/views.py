"""The page on which people link their accounts, and admins see the connection."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods

from approvals.accounts.actors import Actor
from approvals.features.slack import accounts, web_api
from approvals.features.slack.change import SetDetail
from approvals.features.slack.worker import SIGN_OF_LIFE
from approvals.models import SlackAccount, SlackConnection
from approvals.reviews import changes
from approvals.web.pages import page


@require_http_methods(["GET", "HEAD", "POST"])
@page
def slack(request: HttpRequest, actor: Actor) -> HttpResponse:
    state, own = SlackConnection.current(), SlackAccount.objects.filter(user=actor.user).first()
    said: dict[str, Any] = {}
    match request.POST.get("do", "").partition(":"):
        case "code", _colon, _nothing:
            said = {"code": accounts.issue_code(actor=actor)}
        case "test", _colon, _nothing if own and web_api.is_set_up():
            said = {"tested": True, "test_error": _send_test(own)}
        case "messages", _colon, wanted:
            accounts.set_wants_messages(actor=actor, wanted=wanted == "on")
        case "unlink", _colon, pk if pk.isdecimal() and len(pk) < 10:
            accounts.unlink(actor=actor, user=get_object_or_404(SlackAccount, pk=pk).user)
        case "detail", _colon, wanted:
            change = SetDetail(titles_only=wanted == "titles")
            return redirect(changes.submit(actor=actor, change=change) or "approvals:slack")
    if request.method == "POST" and not said:
        return redirect("approvals:slack")
    linked = SlackAccount.objects.select_related("user").order_by("pk")
    context = {
        "is_set_up": web_api.is_set_up(),
        "is_connected": state.heard_at and timezone.now() - state.heard_at < 3 * SIGN_OF_LIFE,
        "state": state,
        "own": own,
        "accounts": linked if actor.is_admin else (),
    }
    return render(request, "approvals/slack.html", context | said)


def _send_test(account: SlackAccount) -> str:
    try:
        text = _("This is a test from Sayso. Requests for you will arrive here.")
        client = web_api.client()
        client.chat_postMessage(channel=web_api.channel_with(client, account.member), text=text)
    except Exception as error:
        return web_api.code_of(error)
    return ""
