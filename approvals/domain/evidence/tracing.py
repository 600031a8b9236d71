"""Tracing an action's values through what came before it. docs/evidence.md defines the origins."""

from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from enum import StrEnum

from approvals.domain.evidence import checks, records
from approvals.domain.evidence.leaves import (
    MOST_VALUES,
    NEEDS_A_SOURCE,
    Kind,
    Leaf,
    is_under,
    leaves_in,
)
from approvals.domain.evidence.messages import Message
from approvals.domain.evidence.sources import Passage, Source
from sayso_client.shared import money, secrets
from sayso_client.shared.values import Json, JsonObject

MOST_LOOKS = 1_000_000
"""Values times sources."""
MOST_CHARACTERS = 20_000_000
_MOST_PASSAGES = 200

Evidence = JsonObject
"""`values` by JSON Pointer, the `record` that is acted on, and any `lookalikes` among the links
in prose. Empty if nothing was traced."""


class Origin(StrEnum):
    """From the least to the most trustworthy."""

    NONE = "none"
    TEXT = "text"
    EDITED = "edited"
    INPUT = "input"
    RECORD = "record"


def sources_in(messages: Iterable[Message]) -> Iterator[Source]:
    for each in messages:
        if each["role"] == "tool":
            yield Source("tool", each["text"], each["name"], each["args"], each["failed"])
        elif each["role"] == "agent":
            yield Source("model", [each["text"], *(call["args"] for call in each.get("calls", ()))])
        else:
            yield Source(each["role"], each["text"])


def trace(
    args: Json, schema: JsonObject | None, sources: Sequence[Source], *, written: Json = None
) -> Evidence:
    """`sources` are in the order in which they were read. `written` lacks the step's defaults."""
    leaves = leaves_in(args, schema, MOST_VALUES + 1)
    size = sum(len(each.given) for each in sources if isinstance(each.given, str))
    looks = len(leaves) * len(sources)
    if len(leaves) > MOST_VALUES or looks > MOST_LOOKS or size > MOST_CHARACTERS:
        return {}
    values: dict[str, JsonObject] = {}
    known: dict[object, JsonObject] = {}
    for leaf in leaves:
        if (key := (leaf.normal, leaf.kind, type(leaf.value))) not in known:
            known[key] = _traced(leaf, sources)
        entry = values[leaf.pointer] = dict(known[key])
        if len(values) > _MOST_PASSAGES or leaf.kind == Kind.OTHER:
            entry.pop("passage", None)
        if _is_default(leaf.path, args, written):
            entry["is_default"] = True
    linked = list(dict.fromkeys(host for leaf in leaves for host in leaf.hosts_within))
    likes = {host: checks.lookalike_in(sources, host) for host in linked[:_MOST_PASSAGES]}
    doubted = [[host, like] for host, like in likes.items() if like]
    evidence = {"values": values, "record": records.acted_on(leaves, sources)}
    return evidence | ({"lookalikes": doubted} if doubted else {})


def carried(evidence: Evidence, before: Json, after: Json, otherwise: Origin) -> Evidence:
    """Give the evidence for other arguments. A value keeps its origin while it keeps its field."""
    if not evidence or before == after:
        return evidence
    had = {
        (each.field, each.normal): evidence["values"].get(each.pointer)
        for each in leaves_in(before, None)
    }
    leaves = leaves_in(after, None, MOST_VALUES + 1)
    values = {
        each.pointer: had.get((each.field, each.normal)) or {"origin": otherwise} for each in leaves
    }
    return {**evidence, "values": values} if len(leaves) <= MOST_VALUES else {}


def origin_of(evidence: Evidence, field: str) -> Origin | None:
    """For a rule. A list or an object is as good as its weakest value."""
    found = [Origin(v["origin"]) for at, v in evidence["values"].items() if is_under(at, field)]
    weakest = min(found, key=list(Origin).index, default=None)
    if evidence.get("own_account") and weakest in (Origin.RECORD, Origin.INPUT):
        return Origin.TEXT  # An outside agent says itself what it has read.
    return weakest


def _traced(leaf: Leaf, sources: Sequence[Source]) -> JsonObject:
    if leaf.value in (None, "") or secrets.is_secret(leaf.schema) or secrets.MASK in leaf.normal:
        return {"origin": Origin.NONE}
    amounts = _amounts(leaf)
    # That 12900 is 129.00 must be declared. Guessed from a field's name, it makes no record.
    stated = amounts if money.KEYWORD in leaf.schema or type(leaf.value) is float else ()
    needles = [leaf.normal, *(f"{n.normalize():f}{end}" for n in stated for end in ("", ".0"))]
    firsts = [str(int(each)) for each in amounts]
    holding = [each for each in sources if any(map(each.may_hold, [leaf.normal, *firsts]))]

    def passage(source: Source) -> Passage | None:
        return source.amount(amounts) if amounts else source.passage(leaf.normal)

    # Whatever a tool gives after the model has written it may be the model's own word, read back.
    writing = (n for n, each in enumerate(holding) if each.by == "model" and passage(each))
    written_at = next(writing, len(holding))

    def is_echo(place: int, source: Source) -> bool:
        if source.by == "node":  # It is given all that came before it, and may have copied that.
            return any(map(passage, holding[:place]))
        return source.echoes(leaf.normal)

    results = [(n, each) for n, each in enumerate(holding) if each.by in ("tool", "node")][::-1]
    results = [(place, source) for place, source in results if place < written_at]
    for place, source in results:
        found = None if source.is_error else next(filter(None, map(source.field, needles)), None)
        if found and not is_echo(place, source):
            doubt = _likeness(leaf, sources) if source.is_mail else {}
            return _entry(Origin.RECORD, source, found) | doubt
    for source in reversed(holding):
        if source.by in ("person", "input", "system") and (found := passage(source)):
            return _entry(Origin.INPUT, source, found)
    entry: JsonObject = {"origin": Origin.NONE}
    if written_at < len(holding) and (node := holding[written_at].name):
        entry |= {"source": node, "by": "node"}
    for place, source in results:
        if (found := passage(source)) and not is_echo(place, source):
            entry = _entry(Origin.TEXT, source, found)
            break
    return entry | _likeness(leaf, sources)


def _likeness(leaf: Leaf, sources: Sequence[Source]) -> JsonObject:
    is_checked = leaf.host and leaf.kind in NEEDS_A_SOURCE
    like = checks.lookalike_in(sources, leaf.host) if is_checked else ""
    return {"like": like} if like else {}


def _is_default(path: Sequence[str | int], args: Json, written: Json) -> bool:
    for step in path:
        if isinstance(written, dict) and isinstance(step, str):
            if step not in written:
                return bool(written.keys() <= args.keys())  # Or else it may be under an alias.
        elif not (isinstance(written, list) and isinstance(step, int) and step < len(written)):
            return False
        args, written = args[step], written[step]
    return False


def _entry(origin: Origin, source: Source, passage: Passage) -> JsonObject:
    return {"origin": origin, "source": source.name or None, "by": source.by, "passage": passage}


def _amounts(leaf: Leaf) -> set[Decimal]:
    """Give the numbers that people would write for it: 129 for 12900 cents."""
    is_number = leaf.kind == Kind.AMOUNT or type(leaf.value) is float
    number = money.as_decimal(leaf.value) if is_number else None
    if number is None or abs(number.adjusted()) > 30:
        return set()
    currency = money.currency_of(leaf.schema, leaf.siblings)
    major = money.in_major_units(leaf.value, leaf.schema, currency) if currency else None
    may_be_cents = currency is None and type(leaf.value) is int and leaf.value >= 100
    readings = (number, major, number / 100 if may_be_cents else None)
    return {abs(each) for each in readings if each is not None}
