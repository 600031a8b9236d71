"""Hearing from Slack: clicks, the reason for a rejection, and `/sayso`."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from django.db import connection
from django.utils.translation import gettext as _
from slack_bolt import Ack, App, Respond
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.http_retry.builtin_handlers import RateLimitErrorRetryHandler

from approvals.accounts.actors import Actor
from approvals.accounts.localization import localized_for
from approvals.domain.errors import Refusal
from approvals.features.slack import accounts, blocks, deciding, web_api
from approvals.features.slack.offers import escaped
from sayso_client.shared.values import JsonObject, digest

logger = logging.getLogger(__name__)


def make_app() -> App:
    client = web_api.client()
    client.retry_handlers = [RateLimitErrorRetryHandler(max_retry_count=2)]
    # Socket Mode is signed by its connection, so there is no signature to check.
    app = App(client=client, request_verification_enabled=False, logger=logger)
    app.action("open")(lambda ack: ack())
    app.action(re.compile(r"^(approve|reject|answer-\d+)$"))(_on_click)
    app.view("reject")(_on_reason)
    app.command(re.compile(".*"))(_on_command)
    return app


def _on_click(
    ack: Ack, body: JsonObject, action: JsonObject, client: WebClient, respond: Respond
) -> None:
    ack()

    def say_why(words: str) -> None:
        channel = (body.get("channel") or {}).get("id") or body["user"]["id"]
        try:
            client.chat_postEphemeral(channel=channel, user=body["user"]["id"], text=escaped(words))
        except SlackApiError:  # They are not in this workspace, or in that channel.
            respond(text=escaped(words), replace_original=False, response_type="ephemeral")

    with _as_sender(body, say_why) as find_actor:
        mark = digest([action["action_id"], action.get("action_ts"), body.get("trigger_id")])
        click = deciding.take_click(find_actor(), str(action.get("value")), mark)
        if action["action_id"] == "reject":
            modal = blocks.reason_modal(deciding.review_to_reject(click), action["value"])
            client.views_open(trigger_id=body["trigger_id"], view=modal)
        else:
            deciding.approve_or_answer(click)


def _on_reason(ack: Ack, body: JsonObject, view: JsonObject) -> None:
    """The modal closes only once the rejection is stored."""
    refusals: list[str] = []
    with _as_sender(body, refusals.append) as find_actor:
        reason = view["state"]["values"]["reason"]["reason"].get("value") or ""
        mark = digest([view.get("id"), body.get("trigger_id"), reason])
        deciding.reject(deciding.take_click(find_actor(), view["private_metadata"], mark), reason)
    if refusals:
        ack(response_action="errors", errors={"reason": refusals[0]})
    else:
        ack()


def _on_command(ack: Ack, command: JsonObject) -> None:
    verb, _space, code = str(command.get("text", "")).strip(" `*\u00a0").partition(" ")
    words = _("To link your account, get a code under Preferences in Sayso.")
    with closing(connection):
        try:
            if verb.lower() == "link":
                sender = {"team": command["team_id"], "member": command["user_id"]}
                name = accounts.redeem(code=code, **sender).user.get_username()
                words = _("This Slack account now decides as {name} in Sayso.").format(name=name)
        except Refusal as refusal:
            words = str(refusal)
    ack(text=escaped(words))


@contextmanager
def _as_sender(body: JsonObject, say_why: Callable[[str], Any]) -> Iterator[Callable[[], Actor]]:
    """Give the way to find who clicked, in whose language the rest is then said."""
    seen_in = (body.get("team") or {}).get("id", "")
    team = (body.get("view") or {}).get("app_installed_team_id") or seen_in
    # In a shared channel, `team` may be the app's workspace, and only `team_id` is the person's.
    # In an Enterprise organization that is any one of theirs, and their id is the same in all.
    home = team if body.get("enterprise") else body["user"].get("team_id", seen_in)

    with closing(connection), ExitStack() as stack:

        def find_actor() -> Actor:
            actor = accounts.actor_for(team if home == team else "", body["user"]["id"])
            stack.enter_context(localized_for(actor.user))
            return actor

        try:
            yield find_actor
        except Refusal as refusal:
            say_why(f"{refusal} {_('Your decision was not recorded.')}")
        except Exception:
            logger.exception("A click in Slack could not be handled.")
            say_why(_("Something went wrong. Open the request in Sayso to see where it stands."))
