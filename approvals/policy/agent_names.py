"""What an agent may be called."""

from collections.abc import Collection

from approvals.domain.errors import Invalid, Path, Problem
from approvals.domain.text import normal_form
from approvals.policy.rule import ANY
from sayso_client.shared.language import gettext as _


def check_agent_name(name: str, *, at: Path = ("agent",), beside: Collection[str] = ()) -> None:
    """`beside` are the agents that there are. A near miss would be an agent with no rules."""
    if not (0 < len(name) <= 200 and name.isprintable() and name == name.strip()):
        message = _("{name} is not a name of 1 to 200 printable characters.")
        raise Invalid([Problem(at, message.format(name=repr(name)))])
    if name == ANY:
        raise Invalid(
            [Problem(at, _("In a rule, * means every agent, so none can be called that."))]
        )
    alike = [other for other in beside if normal_form(other) == normal_form(name)]
    if alike and name not in alike:
        words = _("There is no agent {agent}. Did you mean {nearest}?")
        raise Invalid([Problem(at, words.format(agent=name, nearest=alike[0]))])
