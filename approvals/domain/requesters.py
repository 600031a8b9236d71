"""The ways in which agents write who asked."""

import re

from approvals.domain.text import normal_form

_BRACKETED = re.compile(r"(?P<name>[^<>]*)<(?P<address>[^<>]+)>")
_PREFIX = re.compile(r"^(?:(?:user|mailto):\s*)?@?")


def names_in(requester: str) -> list[str]:
    """Give each name or address that may identify the person, the most telling one first.

    `Ana <ana@example.com>` gives the address and `ana`. `user:Ana` and `@ana` give `ana`.
    """
    text = normal_form(requester)
    found = _BRACKETED.fullmatch(text)
    parts = [found["address"], found["name"].strip(" \"'")] if found else [text]
    names = [_PREFIX.sub("", part.strip(), count=1) for part in parts]
    return [name for name in dict.fromkeys([*names, text]) if name]
