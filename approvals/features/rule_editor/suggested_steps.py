"""A first description of a step, for an admin to confirm, from a question that it has asked."""

import re

from approvals.domain import answer_forms, questions
from approvals.domain.answers import arguments_of
from approvals.domain.summaries import humanize
from approvals.policy.steps import StepDescription
from sayso_client.shared import money, numbers
from sayso_client.shared.values import Json, JsonObject

_AMOUNT = re.compile(r"amount|total|price|cost|sum|importe|monto|precio|betrag|montant", re.I)
_MINOR = re.compile(r"cents?|minor|pence|centimos", re.I)
_SHORT = 40


def as_approval(step: StepDescription, payload: Json, usage: JsonObject) -> StepDescription:
    """What an admin has already said of the step stays."""
    args = arguments_of(payload)
    approve, reject = answer_forms.templates_for(usage, payload)
    answers = None if approve is None else {"approve": approve, "reject": reject}
    amounts = _amounts(args)
    suggested = {"answers": answers, "money": amounts, "summary": _summary(step, args, amounts)}
    return StepDescription.read(suggested | step.written())


def _amounts(args: JsonObject) -> JsonObject:
    name = next((n for n, v in args.items() if numbers.is_number(v) and _AMOUNT.search(n)), None)
    if name is None:
        return {}
    codes = (n for n, v in args.items() if isinstance(v, str) and money.currency_code(v) == v)
    field = next(codes, None)
    currency = {"currency_field": field} if field else {"currency": "EUR"}
    return {name: {**currency, "units": "minor" if _MINOR.search(name) else "major"}}


def _summary(step: StepDescription, args: JsonObject, amounts: JsonObject) -> str | None:
    if not amounts:
        return None
    act, prompt = args.get("action"), questions.prompt(args)
    words = humanize(act if isinstance(act, str) else step.name.rpartition("/")[2])[:_SHORT]
    (amount, mark), *_ = amounts.items()
    others = (
        f", {humanize(name).lower()} {{{name}}}"
        for name, value in args.items()
        if name not in ("action", amount, mark.get("currency_field")) and value != prompt
        if isinstance(value, str | int) and len(str(value)) <= _SHORT and name.isidentifier()
    )
    return f"{re.sub('[{}]', '', words)} {{{amount}}}{next(others, '')}"[:200]
