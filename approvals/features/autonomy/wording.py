"""A finding in a finance lead's words, and as a chart."""

from collections import Counter
from decimal import Decimal
from typing import Any

from django.utils.translation import gettext as _

from approvals.domain.message_codes import worded
from approvals.features.autonomy.calls import Unit
from approvals.features.autonomy.history import LATEST, History
from approvals.features.autonomy.suggestions import Finding, Suggestion
from approvals.web.labels import number
from sayso_client.shared import money, schemas
from sayso_client.shared.values import JsonObject, dumps

_BINS = 30


def field_of(history: History, unit: Unit) -> JsonObject:
    return schemas.outlined_fields(history.schema).get(unit.field, {})


def amount(history: History, unit: Unit, value: Decimal) -> str:
    given = money.as_json_number(value)
    shown = money.shown(given, field_of(history, unit), {unit.currency_field: unit.currency})
    return shown or f"{number(value)} {unit.currency}".strip()


def case_for(finding: Finding, suggestion: Suggestion) -> str:
    which = _("Of {count} requests")
    terms = {"count": number(len(suggestion.covered))}
    if finding.unit and suggestion.limit is not None:
        which = _("Of {count} requests up to {limit}")
        terms["limit"] = amount(finding.history, finding.unit, suggestion.limit)
    elif value := suggestion.value:
        which = _("Of {count} requests where {field} is {value}")
        terms |= {"field": value.operand.removeprefix("args."), "value": dumps(value.value)}
    words = _(
        "{which}, people changed or refused {disputed}. With {level} confidence, fewer "
        "than 1 in {odds} would be. This would have spared {share} of reviews."
    )
    return words.format(
        which=which.format(**terms),
        level="95%",
        disputed=suggestion.disagreements or _("none"),
        odds=number(int(1 / suggestion.error_bound)),
        share=f"{suggestion.spared / suggestion.out_of:.0%}",
    )


def why_none(finding: Finding) -> str:
    history, evidence = finding.history, finding.evidence
    said = []
    if history.began_again:
        said = [worded([history.began_again.coded()]), _("Earlier decisions no longer count.")]
    if finding.is_allowed_already:
        return _("A rule already allows what the decisions support.")
    if history.cases and not finding.cases:
        words = _(
            "Its calls need several people or rules, or have amounts that one limit cannot bound."
        )
        return " ".join([*said, words])
    words = _("Decisions that count: {count}. People changed or refused {disputed}.")
    said.append(words.format(count=number(len(evidence)), disputed=finding.disputed or _("none")))
    if len(evidence) + finding.more_needed > LATEST and not finding.unit:
        return " ".join([*said, _("That is too many for the error that you accept.")])
    words = (
        _("It would take {count} more clean decisions, on amounts below any that was disputed.")
        if finding.unit and finding.disputed
        else _("It would take {count} more clean decisions.")
    )
    return " ".join([*said, words.format(count=number(finding.more_needed))])


def chart(finding: Finding) -> dict[str, Any] | None:
    """Places are percentages, as text, so that no language writes them with a comma."""
    values = [(c.amount.value or Decimal(), c.is_disputed) for c in finding.evidence if c.amount]
    if not (finding.unit and values and (top := max(values)[0])):
        return None
    limit = next((each.limit for each in finding.suggestions), None)
    top = min(top, 4 * limit) if limit else top  # Or one large amount would squeeze all the rest.
    places = [
        (min(int(value / top * _BINS), _BINS - 1), is_disputed) for value, is_disputed in values
    ]
    counts, disputed = Counter(p for p, _bad in places), Counter(p for p, bad in places if bad)

    def bar(place: int, count: int, style: str) -> dict[str, str]:
        height = max(100 * count / max(counts.values()), 4)
        x, width = (place + 0.1) * 100 / _BINS, 80 / _BINS
        sizes = {"x": x, "width": width, "y": 100 - height, "height": height}
        shown = {name: f"{size:.2f}%" for name, size in sizes.items()}
        return shown | {"style": style, "count": number(count)}

    return {
        "bars": [
            *(bar(*each, "agreed") for each in counts.items()),
            *(bar(*each, "disputed") for each in disputed.items()),
        ],
        "limit": limit and f"{min(limit / top * 100, Decimal('99.8')):.2f}%",
        "limit_words": limit and amount(finding.history, finding.unit, limit),
        "top": amount(finding.history, finding.unit, top) + "+" * (top < max(values)[0]),
    }
