"""A change to the settings that waits for a second person: what it replaces, and would do."""

from collections.abc import Iterator
from typing import Any

from django.apps import apps
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from approvals.accounts import people
from approvals.accounts.actors import Actor
from approvals.audit.chain import events_of
from approvals.db import postgres
from approvals.domain.changes import ChangeKind
from approvals.domain.errors import Conflict, Invalid
from approvals.domain.states import DecisionType, ReviewStatus
from approvals.models import AuditEvent, Review
from approvals.models.audit import ERASURE, REWRITTEN, UNFINISHED_ERASURE
from approvals.policy.rule import Rule
from approvals.reviews import changes
from approvals.reviews.changes import accounts, requests, rules, webhooks
from approvals.reviews.changes.base import Change
from approvals.reviews.rules.checks import rules_changed_by, warnings_about
from approvals.reviews.rules.impact import impact_of
from approvals.reviews.rules.queries import current_rules
from approvals.reviews.rules.trials import compare_on_history
from approvals.web import audit_rows
from approvals.web.facts import Fact, facts
from approvals.web.views.inbox import list_context
from sayso_client.shared.language import all_of
from sayso_client.shared.values import JsonObject, changed_fields

_OF_RULES = (ChangeKind.ADD_RULE, ChangeKind.CHANGE_RULE, ChangeKind.DELETE_RULE)
_RULE_DEFAULTS = Rule.model_construct().model_dump(mode="json")


def change_page(request: HttpRequest, actor: Actor, review: Review) -> HttpResponse:
    listed, conflict = list_context(request, actor), ""
    if request.method == "POST":
        if (kind := request.POST.get("type", "")) not in review.allowed:
            raise Invalid.field("type", _("A change can only be approved or rejected."))
        try:
            changes.decide(
                actor=actor,
                review=review,
                revision=review.revision,  # It has only one.
                kind=DecisionType(kind),
                message=request.POST.get("message", "").strip(),
            )
            return redirect(review.get_absolute_url() + listed["list_query"])
        except Conflict as error:
            conflict = str(error)
    is_erased = review.name == ChangeKind.ERASE and review.status == ReviewStatus.APPROVED
    events = {each.action: each for each in events_of(review)} if is_erased else {}
    beside = current_rules() if review.is_pending and review.name in _OF_RULES else ()
    context = {
        **listed,
        **(_while_waiting(actor, review) if review.is_pending else {}),
        "review": review,
        "conflict": conflict,
        "rows": _rows(review),
        "rule": review.name in _OF_RULES and audit_rows.rule_change(review.args, beside=beside),
        "program": "sayso" if apps.is_installed("approvals.standalone") else "manage.py sayso",
        "is_cut_short": is_erased and ERASURE not in events,
        "is_not_rewritten": ERASURE in events and not _was_rewritten_after(events[ERASURE]),
        "failed_rewrite": events.get(UNFINISHED_ERASURE),
    }
    return render(request, "approvals/change.html", context, status=409 if conflict else 200)


def _was_rewritten_after(erasure: AuditEvent) -> bool:
    """Only success is sure to be on record: a full disk or a crash leaves no word of a failure."""
    later = AuditEvent.objects.filter(action=REWRITTEN, number__gt=erasure.number)
    return postgres.is_used() or later.exists()


def _while_waiting(actor: Actor, review: Review) -> dict[str, Any]:
    asked = review.change
    if asked.arguments is None:  # It has been closed since it was read.
        return {}
    change, deciders = requests.change_in(asked), requests.deciders(asked)
    is_proposer, may_decide = actor.user == asked.proposer, actor.user in deciders
    # Searching everything again takes too long for each view of a page.
    outdated = change.is_transactional and requests.why_outdated(asked, change)
    return {
        "deciders": [user.get_username() for user in deciders],
        "is_proposer": is_proposer,
        "may_decide": may_decide,
        "outdated": outdated,
        "private": change.private() if is_proposer or may_decide else "",
        "consequences": [] if outdated else list(_consequences(review, change)),
    }


def _rows(review: Review) -> list[Fact]:
    before, after = review.args["before"], review.args["after"]
    if not (before and after):
        return facts(after or before or {})
    if review.name == ChangeKind.CHANGE_RULE:
        # Or a key that went back to its default is "not set".
        before, after = (_RULE_DEFAULTS | each for each in (before, after))
    return [row for row in facts(after, None, before) if row.name in changed_fields(before, after)]


def _consequences(review: Review, change: Change) -> Iterator[str]:
    """Worked out when the page is drawn, since history goes on while the change waits."""
    before, after = review.args["before"] or {}, review.args["after"] or {}
    match change:
        case rules.AddRule() | rules.ChangeRule() | rules.DeleteRule():
            yield from _of_a_rule(getattr(change, "old", None), getattr(change, "rule", None))
        case rules.DescribeStep():
            words = _("The rule “{rule}” would say: {now} Today it says: {was}")
            for rule, was, now in rules_changed_by(change.step):
                yield words.format(rule=rule.name, was=was, now=now)
            if after.get("repeatable") and not before.get("repeatable"):
                yield _("Sayso could run this step a second time without asking.")
            if after.get("once_per") != before.get("once_per"):
                yield _("It changes which payments count as duplicates.")
            if after.get("answers") != before.get("answers"):
                yield _("It changes what the agent is sent when a person approves.")
        case accounts.AddPerson() | accounts.ChangePerson():
            yield from _of_a_person(before, after)
        case accounts.RemoveSecondFactor():
            yield _("Their password alone would sign them in. Check with them first.")
        case accounts.NameDeputy():
            words = _("Approvals by {deputy} would count as {person}'s. Check with {person} first.")
            yield words.format(deputy=after.get("deputy"), person=change.subject())
        case rules.Unpause() | rules.UnpauseAll():
            yield _("Whatever has been approved or allowed meanwhile would start at once.")
        case accounts.AddToken():
            yield _("Whoever proposed this holds the token, and could ask in this agent's name.")
        case webhooks.AddWebhook():
            yield _("This address would hear of requests and their outcomes.")
        case Change(is_transactional=False):
            yield _("This cannot be undone.")
    yield from change.consequences()


def _of_a_rule(old: Rule | None, new: Rule | None) -> Iterator[str]:
    step, today = new or old, list(current_rules())
    assert step is not None
    then = [each for each in (*today, new) if each and each != old]
    shift = compare_on_history(step, today=today, then=then)
    counted = {
        _("{count} would have run with nobody asked."): shift.released,
        _("People rejected or edited {count} of those."): shift.overruled,
        _("{count} would have gone to a person instead."): shift.held,
        _("{count} would have been refused."): shift.refused,
        _("{count} would have needed fewer people."): shift.fewer,
        _("{count} would have needed more people."): shift.more,
        _("{count} would have gone to people on other terms."): shift.otherwise,
    }
    found = " ".join(words.format(count=count) for words, count in counted.items() if count)
    found = found or _("Nothing would have differed.")
    if shift.total:
        words = ngettext("Of the last {total} call:", "Of the last {total} calls:", shift.total)
        yield f"{words.format(total=shift.total)} {found}"
    else:
        yield _("This step has not been called yet, so there is nothing to try it on.")
    if shift.more:
        yield _("An approval that falls short of it, and has not been used, is asked for again.")
    impact = impact_of([new] if new else [])
    if impact.rejected or impact.expired:
        words = _("Of the waiting requests, it rejects {rejected} and expires {expired}.")
        yield words.format(rejected=len(impact.rejected), expired=len(impact.expired))
    if count := len(impact.stopped):
        yield ngettext(
            "It stops %(count)s approved request that has not started.",
            "It stops %(count)s approved requests that have not started.",
            count,
        ) % {"count": count}
    yield from warnings_about(new) if new else ()


def _of_a_person(before: JsonObject, after: JsonObject) -> Iterator[str]:
    if after["email"] and after["email"] != before.get("email", ""):
        words = _("Whoever reads mail to {email} could sign in as them. Check that it is theirs.")
        yield words.format(email=after["email"])
    if after["admin"] and after["active"] and not (before.get("admin") and before.get("active")):
        yield _("As an admin, they could approve changes like this one.")
    if before.get("admin") and not after["admin"] and people.admins().count() == 2:
        yield _("One admin would be left, whose changes would then apply at once.")
    held = before.get("groups", []) if before.get("active") else []
    if after["active"] and (joined := {*after["groups"]} - {*held}):
        theirs = Review.objects.filter(status=ReviewStatus.PENDING, groups__name__in=joined)
        count = theirs.distinct().count()
        words = ngettext(
            "They could approve for {groups}, where {count} request is waiting.",
            "They could approve for {groups}, where {count} requests are waiting.",
            count,
        )
        yield words.format(groups=all_of(sorted(joined)), count=count)
