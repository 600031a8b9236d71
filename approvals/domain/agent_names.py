"""What an agent may be called."""

from approvals.domain.errors import Invalid, Path, Problem
from approvals.domain.language import gettext as _


def check_agent_name(name: str, *, at: Path = ("agent",)) -> None:
    if not (0 < len(name) <= 200 and name.isprintable() and name == name.strip()):
        message = _("{name} is not a name of 1 to 200 printable characters.")
        raise Invalid([Problem(at, message.format(name=repr(name)))])
