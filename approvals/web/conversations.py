"""A conversation as people read it: prose as prose, and a tool's result as fields."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from django.utils.translation import gettext as _

from approvals.domain.evidence import messages as reading
from approvals.domain.evidence.literals import structured
from approvals.domain.evidence.messages import Message
from approvals.domain.summaries import humanize
from approvals.models import Agent, Review
from approvals.web.facts import Fact, LongList, fact
from approvals.web.tool_results import for_people
from sayso_client.shared import secrets
from sayso_client.shared.values import Json

_MOST_AT_ONCE, _MOST_IN_AN_ANSWER = 150, 5
_STYLES = {"person": "asker", "agent": "agent", "tool": "tool", "system": "system"}


@dataclass(frozen=True)
class Conversation:
    count: int
    first: list[Fact]
    """The person's first request, unless it is part of the last exchange."""
    last: list[Fact]
    turns: list[Fact]
    long: LongList | None
    """In place of `turns`, where there are too many for one page."""


def conversation_of(review: Review) -> Conversation | None:
    if not (messages := _shown_with(review)):
        return None

    def turn(place: int) -> Fact:
        return _turn(messages[place], review.agent)

    def said(places: Sequence[int]) -> list[Fact]:
        return [_turn({**messages[n], "calls": []}, review.agent) for n in places]

    asked = [n for n, each in enumerate(messages) if each["role"] == "person"]
    last, count = _last_exchange(messages, asked[-1] if asked else len(messages)), len(messages)
    is_long = count > _MOST_AT_ONCE
    return Conversation(
        count,
        said([n for n in asked[:1] if n not in last]),
        said(last),
        [] if is_long else [*map(turn, range(count))],
        LongList(review.pk, count, turn) if is_long else None,
    )


def answer_to(asked: Review, revised: Review | None) -> list[Fact]:
    """Give the agent's words since it heard that its request was sent back."""
    messages = _shown_with(revised) if revised else _of_its_run(asked)
    words = asked.last_decision.message if asked.last_decision else ""
    before = len(asked.transcript.messages) if asked.transcript else 0
    heard = [n for n, m in enumerate(messages) if m["role"] != "agent" and words in m["text"]]
    start = next((n for n in heard if n >= before), heard[-1] if heard else len(messages))
    since = takewhile(lambda each: each["role"] != "person", messages[start + 1 :])
    said = [each for each in since if each["role"] == "agent" and each["text"]]
    if revised and revised.run_id is None and revised.description and not said:
        said = [{"role": "agent", "text": revised.description}]
    return [_turn({**each, "calls": []}, asked.agent) for each in said[:_MOST_IN_AN_ANSWER]]


def _shown_with(review: Review) -> list[Message]:
    return list(review.transcript.messages) if review.transcript else _of_its_run(review)


def _of_its_run(review: Review) -> list[Message]:
    state = review.run.state if review.run else None
    return _read(state.get("messages") if isinstance(state, dict) else None)


def turns_of(messages: Json, agent: Agent) -> list[Fact]:
    """Anything but a list of messages gives none."""
    return [_turn(each, agent) for each in _read(messages)]


def _read(messages: Json) -> list[Message]:
    is_conversation = isinstance(messages, list) and all(
        isinstance(each, dict) and "content" in each and {"type", "role"} & each.keys()
        for each in messages
    )
    return reading.read(messages) if is_conversation else []


def _last_exchange(messages: Sequence[Message], asked: int) -> list[int]:
    """Give the person's last message, with the agent's last words before it and after it."""
    spoken = [n for n, each in enumerate(messages) if each["role"] == "agent" and each["text"]]
    before, after = [n for n in spoken if n < asked], [n for n in spoken if n > asked]
    return [*before[-1:], *[asked] * (asked < len(messages)), *after[-1:]]


def _turn(message: Message, agent: Agent) -> Fact:
    role, text, name = message["role"], message["text"], message.get("name", "")
    if role == "tool":
        label = humanize(name)
        said = fact("", for_people(text), agent.picture.get("results", {}).get(name))
    else:
        labels = {"person": _("The person"), "agent": _("Agent"), "system": _("Instructions")}
        label = labels[role]
        said = fact("", structured(text))
        if role != "person" and said.style == "text":
            said = replace(said, style="markdown")
    more = [fact("", each) for each in message.get("parts", ())] + [
        fact(
            _("Calls {tool}").format(tool=call["name"]),
            secrets.masked_by_name(call["args"]),
            agent.tools.get(call["name"]),
        )
        for call in message.get("calls", ())
    ]
    body = (
        Fact("", style="object", parts=[*[replace(said, label=_("Text"))] * bool(text), *more])
        if more
        else said
    )
    return Fact(label, style=_STYLES[role], parts=[body])
