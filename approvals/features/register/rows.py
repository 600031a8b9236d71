"""The register as the rows of a page or a spreadsheet, in the reader's language."""

from collections.abc import Iterable, Iterator, Sequence

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from approvals.domain import summaries, visible
from approvals.domain.evidence.leaves import Leaf, leaves_of
from approvals.features.register import queries
from approvals.models import Review
from approvals.reviews.queries import approvers_of
from approvals.web import statuses
from approvals.web.downloads import Cell
from approvals.web.labels import channel_words, status_word
from sayso_client.shared import money
from sayso_client.shared.values import dumps

WIDTHS = (19, 48, 14, 9, 28, 18, 24, 26, 36, 18, 26, 18, 19, 18, 20, 38, 24, 30, 30, 30)
_MOST_EDITS, _LONGEST_EDIT, _AROUND = 50, 2_000, 30


def rows_of(reviews: QuerySet[Review]) -> Iterator[Sequence[Cell]]:
    yield (
        *(_("Date"), _("Summary"), _("Amount"), _("Currency"), _("Payee"), _("Requester")),
        *(_("Approvers"), _("Rule"), _("Edits"), _("Outcome"), _("Reference"), _("Refused by")),
        *(_("Decided"), _("Agent"), _("Action"), _("Request"), _("Note")),
        *(_("Answer"), _("Then ran"), _("Channel")),
    )
    yield from map(_row, queries.entries(reviews))


def totals_of(
    reviews: QuerySet[Review], filters: Sequence[tuple[str, str]]
) -> Iterator[Sequence[Cell]]:
    yield _("Currency"), _("Done"), _("All listed"), _("Note")
    for total in queries.totals(reviews):
        listed, done = total.listed, total.done
        notes = filter(None, [_note(listed.is_exact), _("Negative amounts") * (listed.amount < 0)])
        yield listed.currency, done.padded if done else None, listed.padded, "; ".join(notes)
    yield ()
    yield from filters
    yield _("Time zone"), timezone.get_current_timezone_name()


def channels_of(entry: queries.Entry) -> str:
    """Name the people only where they decided in different ways."""
    ways = {each.by: channel_words(each.channel) for each in entry.decisions}
    if len({*ways.values()}) == 1:
        return next(iter(ways.values()))
    return "; ".join(f"{name}: {way}" for name, way in ways.items())


def edits_of(entry: queries.Entry) -> str:
    """Name each value that a person changed, however deep, and each result that one gave."""
    review, said = entry.review, []
    if entry.edited_fields:
        was, now = (
            {leaf.pointer[1:]: leaf for leaf in leaves_of(args, review.schema)}
            for args in (review.proposed, review.args)
        )
        pairs = {name: (_shown(was.get(name)), _shown(now.get(name))) for name in was | now}
        said = [f"{name}: {_difference(*pair)}" for name, pair in pairs.items() if len({*pair}) > 1]
        # Secrets look alike.
        shown = {name.partition("/")[0] for name, pair in pairs.items() if len({*pair}) > 1}
        said += [name for name in entry.edited_fields if name not in shown]
    for name, value in entry.given_results:
        given = _("{step}: a person gave the result {result}")
        said.append(given.format(step=name, result=dumps(value)))
    if len(said) > _MOST_EDITS:
        said[_MOST_EDITS:] = [_("and {count} more").format(count=len(said) - _MOST_EDITS)]
    return "; ".join(said)


def _shown(leaf: Leaf | None) -> str:
    if leaf is None:
        return _("Not set")
    is_text = isinstance(leaf.value, str) and not money.shown(
        leaf.value, leaf.schema, leaf.siblings
    )
    return leaf.value if is_text else summaries.show(leaf.value, leaf.schema, leaf.siblings)


def _difference(was: str, now: str) -> str:
    """Of a long text, give the part that changed, with a little on either side."""
    start = _shared(was, now)
    end = _shared(was[start:][::-1], now[start:][::-1])
    start, end = (n - _AROUND if n > 2 * _AROUND else 0 for n in (start, end))
    parts = ("…" * bool(start) + t[start : len(t) - end] + "…" * bool(end) for t in (was, now))
    return " → ".join(visible.flat(Truncator(part).chars(_LONGEST_EDIT)) for part in parts)


def _shared(one: str, other: str) -> int:
    differing = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def badge_of(entry: queries.Entry) -> statuses.Badge:
    return (
        statuses.of_step(entry.troubled_step)
        if entry.troubled_step
        else statuses.of_review(entry.review)
    )


def steps_of(entry: queries.Entry) -> str:
    return ", ".join(dict.fromkeys(step.name for step in entry.steps))


def _row(entry: queries.Entry) -> Sequence[Cell]:
    review, payment = entry.review, entry.payment
    style, words = badge_of(entry)
    return (
        review.created_at,
        review.title,
        payment.padded if payment else None,
        payment.currency if payment else None,
        entry.payee,
        review.requester,
        approvers_of(review),
        "; ".join(entry.rules),
        edits_of(entry),
        words or status_word(style),
        entry.reference,
        entry.refused_by,
        review.closed_at,
        review.agent.name,
        review.name,
        str(review.id),
        _note(payment.is_exact) if payment else None,
        dumps(entry.answer) if review.is_question and review.is_given else "",
        steps_of(entry),
        channels_of(entry),
    )


def _note(is_exact: bool) -> str:
    return "" if is_exact else _("Its unit is not stated")


def for_page(reviews: Iterable[Review]) -> list[dict[str, object]]:
    """Give what a row of the table shows."""
    return [
        {
            "entry": entry,
            "names_payee": visible.flat(entry.payee) in entry.review.title,
            "edits": edits_of(entry),
            "steps": steps_of(entry),
            "channels": channels_of(entry),
            "badge": badge_of(entry),
        }
        for entry in queries.entries_of(list(reviews))
    ]
