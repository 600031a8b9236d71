"""The kinds of change to Sayso's own settings, and what each is called."""

from enum import StrEnum

from sayso_client.shared.language import gettext as _
from sayso_client.shared.language import gettext_noop
from sayso_client.shared.values import JsonObject


class ChangeKind(StrEnum):
    ADD_RULE = "add_rule"
    CHANGE_RULE = "change_rule"
    DELETE_RULE = "delete_rule"
    DESCRIBE_STEP = "describe_step"
    SET_OWNERS = "set_owners"
    UNPAUSE = "unpause"
    UNPAUSE_ALL = "unpause_all"
    ADD_PERSON = "add_person"
    CHANGE_PERSON = "change_person"
    REMOVE_SECOND_FACTOR = "remove_second_factor"
    NAME_DEPUTY = "name_deputy"
    DELETE_GROUP = "delete_group"
    ADD_TOKEN = "add_token"
    ADD_WEBHOOK = "add_webhook"
    SWITCH_WEBHOOK = "switch_webhook"
    DELETE_WEBHOOK = "delete_webhook"
    ALLOW_TOOLS = "allow_tools"
    SLACK_DETAIL = "slack_detail"
    RESTORE_RULE = "restore_rule"
    ERASE = "erase"


_TITLES = {
    ChangeKind.ADD_RULE: gettext_noop("Add the rule “{name}”"),
    ChangeKind.CHANGE_RULE: gettext_noop("Change the rule “{name}”"),
    ChangeKind.DELETE_RULE: gettext_noop("Delete the rule “{name}”"),
    ChangeKind.DESCRIBE_STEP: gettext_noop("Describe the step {name}"),
    ChangeKind.SET_OWNERS: gettext_noop("Change who owns the agent {name}"),
    ChangeKind.UNPAUSE: gettext_noop("Unpause the agent {name}"),
    ChangeKind.UNPAUSE_ALL: gettext_noop("Let all agents go on"),
    ChangeKind.ADD_PERSON: gettext_noop("Add the person {name}"),
    ChangeKind.CHANGE_PERSON: gettext_noop("Change the account of {name}"),
    ChangeKind.REMOVE_SECOND_FACTOR: gettext_noop("Remove the second factor of {name}"),
    ChangeKind.NAME_DEPUTY: gettext_noop("Name a deputy for {name}"),
    ChangeKind.DELETE_GROUP: gettext_noop("Delete the group {name}"),
    ChangeKind.ADD_TOKEN: gettext_noop("Make a token for the agent {name}"),
    ChangeKind.ADD_WEBHOOK: gettext_noop("Send webhooks to {name}"),
    ChangeKind.SWITCH_WEBHOOK: gettext_noop("Turn the webhooks to {name} on or off"),
    ChangeKind.DELETE_WEBHOOK: gettext_noop("Delete the webhooks to {name}"),
    ChangeKind.ALLOW_TOOLS: gettext_noop("Allow tools of {name}"),
    ChangeKind.SLACK_DETAIL: gettext_noop("Change what is sent to Slack"),
    ChangeKind.RESTORE_RULE: gettext_noop("Restore the rule “{name}”"),
    ChangeKind.ERASE: gettext_noop("Erase a customer's data"),
}


def title(kind: str, content: JsonObject) -> str:
    return _(_TITLES[ChangeKind(kind)]).format(name=content.get("name", ""))
