"""Naming a run by what it was given."""

from django.utils.translation import gettext as _

from approvals.domain import summaries
from approvals.models import Run
from approvals.web.facts import Fact, state_facts
from sayso_client.shared.values import Json


def headline(run: Run) -> str:
    given = run.own_input
    texts = _last_request(given) or _texts(state_facts(given, run.agent.input_schema))
    return summaries.shorten(" · ".join(texts)) or _("Run of {agent}").format(agent=run.agent.name)


def _last_request(given: Json) -> list[str]:
    """Many runs share a system prompt and earlier turns, so only the person's last words count."""
    messages = given.get("messages") if isinstance(given, dict) else None
    for message in reversed(messages) if isinstance(messages, list) else ():
        match message:
            case {"role": "user" | "human", "content": said} | {"type": "human", "content": said}:
                blocks = said if isinstance(said, list) else [said]
                texts = (each.get("text") if isinstance(each, dict) else each for each in blocks)
                return [text for text in texts if isinstance(text, str) and text]
            case ["user" | "human", str(said)] | str(said):
                return [said]
    return []


def _texts(rows: list[Fact]) -> list[str]:
    own = [[row.text] if row.text and row.style != "absent" else _texts(row.parts) for row in rows]
    return [text for texts in own for text in texts][:20]
