"""Saying where an action's values came from, beside each of them and in its warnings."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from django.utils.translation import gettext as _

from approvals.domain.evidence.checks import Finding
from approvals.domain.evidence.leaves import Kind, Leaf, leaves_in, pointer
from approvals.domain.evidence.tracing import Origin, carried
from approvals.domain.summaries import label_for, shorten
from approvals.evidence.findings import findings_on
from approvals.models import Review, Revision
from approvals.web.facts import Fact, Note
from sayso_client.shared.values import JsonObject

_VERBS = re.compile(r"^(get|look_?up|read|find|fetch|load|search|list|retrieve|query|check)_")
_FILLERS = re.compile(r"_(details?|info|data|record|by_\w+)$")
_MOST_PASSAGES = 5


@dataclass(frozen=True)
class Doubt:
    """A value, and everything that speaks against it."""

    label: str
    value: str
    reasons: list[str]


class Tracing:
    def __init__(self, review: Review, edit: Revision | None = None) -> None:
        revision = edit or review.current
        self._evidence = revision.evidence
        leaves = [] if review.is_question else leaves_in(revision.content, review.schema)
        self._leaves = {leaf.pointer: leaf for leaf in leaves}
        self._findings: dict[str, list[Finding]] = defaultdict(list)
        for finding in findings_on(review, revision):
            self._findings[finding["at"]].append(finding)
        self._has_files = bool(review.files)
        self.is_own_account = bool(self._evidence.get("own_account"))
        self.is_missing = bool(
            leaves and review.run_id and review.is_pending and not self._evidence
        )

    def doubts(self) -> list[Doubt]:
        found = []
        for at, findings in self._findings.items():
            reasons = [self._warning(each) for each in findings if each["code"] != "new"]
            if reasons and (leaf := self._leaves.get(at)):
                name = next(step for step in reversed(leaf.path) if isinstance(step, str))
                found.append(Doubt(label_for(name, leaf.schema), shorten(str(leaf.value)), reasons))
        return found

    def annotated(self, fact: Fact, at: str) -> Fact:
        if long := fact.long:
            inside = (
                where.removeprefix(f"{at}/").partition("/")[0]
                for where, findings in self._findings.items()
                if where.startswith(f"{at}/") and any(each["code"] != "new" for each in findings)
            )
            rows = replace(
                long,
                row=lambda n: self.annotated(long.row(n), f"{at}/{n}"),
                warned={int(place) for place in inside if place.isdecimal()},
            )
            return replace(fact, long=rows)
        if fact.parts:
            parts = [self.annotated(each, at + pointer(each.name)) for each in fact.parts]
            return replace(fact, parts=parts)
        if at in self._leaves:
            return replace(fact, notes=[*self._notes(self._leaves[at])])
        lines = (self._leaves.get(f"{at}/{n}") for n in range(fact.text.count("\n") + 1))
        return replace(
            fact, notes=_merged([n for line in lines if line for n in self._notes(line)])
        )

    def _notes(self, leaf: Leaf) -> Iterator[Note]:
        entry = self._evidence.get("values", {}).get(leaf.pointer)
        codes = {each["code"]: each for each in self._findings.get(leaf.pointer, ())}
        if entry and (leaf.kind != Kind.OTHER or entry["origin"] == "edited"):
            passages = [entry["passage"]] if entry.get("passage") else []
            name = hashlib.sha256(leaf.pointer.encode()).hexdigest()[:12]
            yield Note(_origin(entry, leaf), entry["origin"] in codes, passages, f"origin-{name}")
        for code, finding in codes.items():
            if code not in ("text", "none"):
                yield Note(self._warning(finding), is_warning=code != "new")

    def _warning(self, finding: Finding) -> str:
        match finding["code"]:
            case "new":
                return _("New to this step")
            case "duplicate" if finding["other"] == "waiting":
                return _("Possible duplicate: another request for the same payment is waiting")
            case "duplicate":
                return _("Possible duplicate: the same payment has already been approved")
            case "check_digits":
                return _("Its check digits are wrong, so this is not a real IBAN")
            case "another_account":
                return _("This payee was paid to another account before")
            case "another_payee":
                return _("This account was paid before, but under another name")
            case "lookalike" if "link" in finding:
                words = _("It links to {link}, which is one letter from {domain}")
                return words.format(link=finding["link"], domain=finding["like"])
            case "lookalike":
                return _("Its domain is one letter from {domain}").format(domain=finding["like"])
            case "none" if self._has_files:
                return _("Not found anywhere, but files are not searched: look in them")
        entry = self._evidence.get("values", {}).get(finding["at"], {})
        return _origin({**entry, "origin": finding["code"]}, None)


def doubts_after_edit(review: Review, content: JsonObject) -> list[Doubt]:
    """Give the warnings that a vote for this edit would be recorded with."""
    evidence = carried(review.current.evidence, review.current.content, content, Origin.EDITED)
    return Tracing(review, Revision(content=content, evidence=evidence)).doubts()


def noun_for(source: str) -> str:
    """`get_order_details` gives "order"."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", source).lower()
    return _FILLERS.sub("", _VERBS.sub("", name)).replace("_", " ").strip()


def _origin(entry: JsonObject, leaf: Leaf | None) -> str:
    source = entry.get("source") or ""
    match entry["origin"], entry.get("by"):
        case "edited", _by:
            return _("Typed by a reviewer")
        case "record", "node":
            return _("From the step “{step}”").format(step=source.replace("_", " "))
        case "record", _by:
            return _("From the {thing} record").format(thing=noun_for(source))
        case "input", "person":
            return _("The person who asked wrote this")
        case "input", "system":
            return _("From the agent's instructions")
        case "input", _by:
            return _("Given when the run was started")
        case _unsourced if entry.get("is_default"):
            return _("The step's own default")
        case "none", "node":
            words = _("From the step “{step}”, which is not known to read records")
            return words.format(step=source.replace("_", " "))
        case "text", _by if re.search("mail|inbox", source, re.IGNORECASE):
            return _("Only in the text of an email that the agent read")
        case "text", _by:
            return _("Only in text that the agent read, from {source}").format(source=source)
    is_amount = leaf is not None and leaf.kind == Kind.AMOUNT
    return _("Not found as written: it may be worked out") if is_amount else _("Not found anywhere")


def _merged(notes: Sequence[Note]) -> list[Note]:
    """The items of a list share each note that they have in common."""
    merged: dict[tuple[str, bool], Note] = {}
    for note in notes:
        if first := merged.get(key := (note.words, note.is_warning)):
            passages = [*first.passages, *note.passages][:_MOST_PASSAGES]
            merged[key] = replace(first, passages=passages)
        else:
            merged[key] = note
    return list(merged.values())
