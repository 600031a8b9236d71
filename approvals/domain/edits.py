"""Making a reviewer's edit whole."""

from approvals.domain import previews
from approvals.domain.errors import Invalid, Problem
from sayso_client.shared import money, schema_walk, schemas, secrets, validation
from sayso_client.shared.language import gettext as _
from sayso_client.shared.schema_walk import Path
from sayso_client.shared.values import Json, JsonObject, changed_fields


def completed(
    edit: Json, current: Json, shown: Json, schema: JsonObject | None, written: Json = None
) -> Json:
    """Keep the stored value for a mask, and for a secret or a default that the edit leaves out.

    `shown` is `current` as reviewers see it. `written` is the call before its defaults were
    filled in, where that is known.
    """
    if not isinstance(edit, dict):
        return edit
    paths = {tuple(path) for path, _secret in secrets.split(current, schema)[1]}

    def is_filled_in(path: Path, described: list[JsonObject]) -> bool:
        fields = filter(None, schema_walk.of_field(described, str(path[-1])))
        defaults = [
            field["default"] for field in fields if field is not True and "default" in field
        ]
        return _at(current, path) in defaults or (
            written is not None and _at(written, path) is _NONE
        )

    def keep(path: Path, part: Json, described: list[JsonObject]) -> Json:
        before = _at(shown, path)
        if not (isinstance(part, dict) and isinstance(before, dict)):
            return part
        left_out = [(*path, name) for name in before if name not in part]
        return part | {
            p[-1]: before[p[-1]] for p in left_out if p in paths or is_filled_in(p, described)
        }

    def refuse_mask(path: Path, part: Json, described: list[JsonObject]) -> Json:
        if part == secrets.MASK != _at(current, path) and any(map(secrets.is_secret, described)):
            raise Invalid([Problem(("args", *path), _("Enter this secret again."))])
        return part

    whole = secrets.restored(schema_walk.transform(edit, schema or {}, keep), shown, current)
    return schema_walk.transform(whole, schema, refuse_mask)


def check_amount(before: JsonObject, after: JsonObject, schema: JsonObject | None) -> None:
    """Nobody means to pay nothing, and a provider may take a negative amount the other way."""
    payment = previews.payment_in(before, schema)
    name = payment.fields["amount"] if payment else "amount"
    was, now = (money.as_decimal(each.get(name)) for each in (before, after))
    if payment and was is not None and now is None and isinstance(after.get(name), str):
        # The schema of a `Decimal` takes any text, and the approval would be spent on it.
        raise Invalid([Problem(("args", name), _("Must be {kind}.").format(kind=_("a number")))])
    if was is not None and now is not None and was > 0 >= now:
        words = _("Enter more than 0. To pay nothing, reject the request.")
        raise Invalid([Problem(("args", name), words)])


def check(before: JsonObject, after: Json, schema: JsonObject | None) -> None:
    """A validator may have made a value that its own schema refuses. Left alone, it may stay."""
    try:
        validation.check_edit(before, after, schema)
    except Invalid as invalid:
        changed = changed_fields(before, after) if isinstance(after, dict) else list(before)
        untouched = [
            p for p in invalid.problems if p.path[1:2] and p.path[1] in before.keys() - changed
        ]
        if untouched != list(invalid.problems):
            raise Invalid(p for p in invalid.problems if p not in untouched) from None
        kept = {problem.path[1] for problem in untouched}
        fields = {n: {} if n in kept else f for n, f in schemas.properties(schema or {}).items()}
        validation.check_edit(before, after, {**(schema or {}), "properties": fields})


_NONE = object()


def _at(value: Json, path: Path) -> Json:
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return _NONE
    return value
