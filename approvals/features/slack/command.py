import json
from typing import Any

from django.core.management import CommandError, CommandParser

from approvals.accounts.actors import OPERATOR
from approvals.accounts.people import user_named
from approvals.conf import conf
from approvals.features.slack import accounts, web_api
from approvals.management.base import SaysoCommand
from approvals.models import SlackConnection

MANIFEST = {
    "display_information": {"name": "Sayso", "description": "Approve what your agents ask to do."},
    "features": {
        "app_home": {"messages_tab_enabled": True, "messages_tab_read_only_enabled": False},
        "bot_user": {"display_name": "Sayso", "always_online": False},
        "slash_commands": [
            {
                "command": "/sayso",
                "description": "Link your Sayso account",
                "usage_hint": "link CODE",
                "should_escape": False,
            }
        ],
    },
    # With `im:history` it sees whether a message arrived whose answer was lost.
    "oauth_config": {"scopes": {"bot": ["chat:write", "commands", "im:history", "im:write"]}},
    "settings": {
        "interactivity": {"is_enabled": True},
        "socket_mode_enabled": True,
        "org_deploy_enabled": False,
        "token_rotation_enabled": False,
    },
}


class Command(SaysoCommand):
    name = "slack"
    summary = "Print the Slack app's manifest, or link an account"
    help = "Print the Slack app's manifest, or link a person to their Slack account."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("manifest", help="Print what Slack makes the app from.")
        link = actions.add_parser("link", help="Link an account without a code.")
        link.add_argument("user", metavar="USER")
        link.add_argument("member", metavar="SLACK_USER_ID")

    def needs_tables(self, options: dict[str, Any]) -> bool:
        return bool(options["action"] != "manifest")

    def handle(self, *args: Any, **options: Any) -> None:
        if options["action"] == "manifest":
            return self.stdout.write(json.dumps(MANIFEST, indent=2))
        if (user := user_named(options["user"])) is None or not user.is_active:
            raise CommandError(f"There is no active user named {options['user']}.")
        member = options["member"].strip().upper()
        accounts.link(actor=OPERATOR, user=user, team=_workspace(), member=member)
        return self.stdout.write(f"{member} now decides as {user.get_username()}.")


def _workspace() -> str:
    if conf.SLACK_BOT_TOKEN:
        try:
            return web_api.learn_workspace()
        except Exception as error:
            raise CommandError(
                f"Slack did not name the workspace: {web_api.code_of(error)}"
            ) from None
    if team := SlackConnection.current().team:
        return team
    raise CommandError("Set SAYSO_SLACK_BOT_TOKEN, so that the link is to one workspace.")
