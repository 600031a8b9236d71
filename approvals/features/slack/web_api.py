"""Slack's Web API."""

from typing import TYPE_CHECKING, Any

from approvals.conf import conf
from approvals.db.transactions import write_transaction
from approvals.models import SlackConnection

if TYPE_CHECKING:
    from slack_sdk import WebClient

TIMEOUT = 8


def is_set_up() -> bool:
    return bool(conf.SLACK_BOT_TOKEN and conf.SLACK_APP_TOKEN)


def client() -> "WebClient":
    """With no retries of its own, which could post a message twice."""
    from slack_sdk import WebClient

    url = f"{conf.SLACK_API_URL}/"
    return WebClient(conf.SLACK_BOT_TOKEN, base_url=url, timeout=TIMEOUT, retry_handlers=[])


def channel_with(slack: "WebClient", member: str) -> str:
    """What is posted to a person's own id may land in their conversation with Slack itself."""
    return str(slack.conversations_open(users=member)["channel"]["id"])


def code_of(error: Exception) -> str:
    """Give Slack's own word for what went wrong, such as `invalid_auth`."""
    response: Any = getattr(error, "response", None)
    said = getattr(response, "data", None)
    return str(said.get("error") if isinstance(said, dict) else type(error).__name__)[:100]


@write_transaction()
def note(**fields: object) -> None:
    SlackConnection.objects.update_or_create(pk=1, defaults=fields)


def learn_workspace() -> str:
    found = client().auth_test()
    note(team=found["team_id"], team_name=str(found.get("team", ""))[:200])
    return str(found["team_id"])
