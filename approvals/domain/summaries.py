"""The one-line wording of an action, always drawn from the arguments that would run."""

import re

from approvals.domain import code, files, previews, visible
from sayso_client.functions import PLACEHOLDER as PLACEHOLDER
from sayso_client.shared import money, schemas
from sayso_client.shared.language import gettext as _
from sayso_client.shared.values import Json, JsonObject, dumps

_LONGEST = 80
_READ = 1_000


def humanize(name: str) -> str:
    """`issue_refund` gives "Issue refund"."""
    words = " ".join(name.replace("_", " ").replace("/", " / ").split()) or name
    return words[:1].upper() + words[1:]


def agent_label(name: str, words: str = "") -> str:
    """Give "refund agent" for `refund`, and not "agent agent" for `agent`."""
    if not name:
        return _("Settings")
    if re.search(r"agente?s?$", name, re.IGNORECASE):
        return name
    return (words or _("{agent} agent")).format(agent=name)


def summarize(name: str, template: str, args: JsonObject, schema: JsonObject | None) -> str:
    """Fill in the author's template or, without one, give the arguments that say most."""
    if template:
        return fill(template, args, schema)
    if email := previews.email_in(args, schema):
        subject, to = (
            show(args.get(email.get(part, ""), ""), {}, args) for part in ("subject", "to")
        )
        what = _("“{subject}” to {to}").format(subject=subject, to=to) if subject else to
        return visible.flat(f"{humanize(name)}: {what}")
    payment = previews.payment_in(args, schema)
    if payment and payment.is_exact and "payee" in payment.fields:
        payee = shorten(args[payment.fields["payee"]])
        what = _("{amount} to {payee}").format(amount=payment, payee=payee)
        return visible.flat(f"{humanize(name)}: {what}")
    fields = schemas.outlined_fields(schema)
    to_run = {
        key: " ⏎ ".join(filter(str.strip, value[:_READ].splitlines()))  # Or it joins a comment.
        for key, value in args.items()
        if isinstance(value, str)
        and code.is_run(key, code.language_of(key, value, fields.get(key, {}), args))
    }
    args = to_run | args | to_run
    short = [
        key
        for key, value in args.items()
        if isinstance(value, str | int | float)
        and value != ""
        and not files.inline(value, fields.get(key))
    ][:3]
    details = ", ".join(
        f"{key.replace('_', ' ')} {show(args[key], fields.get(key, {}), args)}" for key in short
    )
    return visible.flat(f"{humanize(name)}: {details}" if details else humanize(name))


def fill(template: str, args: JsonObject, schema: JsonObject | None) -> str:
    """Replace each `{field}`. This is not `str.format`, which can reach into objects."""
    fields = schemas.outlined_fields(schema)
    return PLACEHOLDER.sub(lambda m: show(args.get(m[1]), fields.get(m[1], {}), args), template)


def show(value: Json, schema: JsonObject, siblings: Json) -> str:
    """Give a value as a few words. An ellipsis marks a cut; the review page shows it whole."""
    if amount := money.shown(value, schema, siblings):
        return amount
    if files.inline(value, schema) or files.found_in(value):
        value = files.replaced(value, lambda file: file.name or _("a file"), schema)
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = ", ".join(value)
    if type(value) is float:
        return money.plain_number(value)
    return shorten(value if isinstance(value, str) else dumps(value))


def shorten(text: str) -> str:
    line = visible.flat(text[:_READ])
    if len(line) <= _LONGEST and len(text) <= _READ:
        return line
    return re.sub(r" \S{0,12}$", "", line[: _LONGEST - 1]) + "…"


def title_for(name: str, schema: JsonObject) -> str:
    """Give the author's title for a field or, where it only restates the name, the name."""
    title = str(schema.get("title", ""))
    if _letters(title) in ("", _letters(name)) or "properties" in schema or "enum" in schema:
        words = humanize(re.sub(r"(?<=[a-z])[A-Z](?=[a-z])", lambda m: f" {m[0].lower()}", name))
        return re.sub(r"\b(?:[Ii]d|[Ii]ban|[Bb]ic|[Uu]rl|[Ss]ql)\b", lambda m: m[0].upper(), words)
    return title


def label_for(name: str, schema: JsonObject) -> str:
    """A title may say anything, so the name that the code goes by stands beside it."""
    title = title_for(name, schema)
    return title if _letters(title) == _letters(name) else f"{title} ({name})"


def _letters(text: str) -> str:
    return re.sub(r"[\s_/-]", "", text).casefold()
