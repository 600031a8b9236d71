"""What tools and nodes have in common as steps."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from sayso_client.functions import PLACEHOLDER, check_names

_MARK, _OPTIONS = "__sayso_irreversible__", "__sayso_options__"


@dataclass(frozen=True, kw_only=True)
class EmailPreview:
    """Each argument names the field that holds that part, as with `PaymentPreview`."""

    to: str
    subject: str | None = None
    body: str | None = None
    html: str | None = None
    cc: str | None = None
    bcc: str | None = None
    sender: str | None = None


@dataclass(frozen=True, kw_only=True)
class PaymentPreview:
    amount: str
    payee: str | None = None
    currency: str | None = None


Preview = EmailPreview | PaymentPreview


def written(preview: Preview | None) -> dict[str, str]:
    """Give it as the schema's `x-preview`."""
    if preview is None:
        return {}
    kind = "email" if isinstance(preview, EmailPreview) else "payment"
    return {"kind": kind, **{part: name for part, name in vars(preview).items() if name}}


@dataclass(frozen=True, kw_only=True)
class Options:
    summary: str = ""
    button: str = ""
    preview: dict[str, str] = field(default_factory=dict)
    repeatable: bool = False
    varies: tuple[str, ...] = ()
    once_per: tuple[str, ...] | None = None
    declared: bool = True
    """False for a step that only a rule could stop."""

    def check_fields(self, step: str, fields: Iterable[str]) -> None:
        previewed = [name for part, name in self.preview.items() if part != "kind"]
        compared = [*self.varies, *(name.partition(".")[0] for name in self.once_per or ())]
        worded = PLACEHOLDER.findall(self.summary + self.button)
        check_names(step, [*worded, *previewed, *compared], fields)


def marked(func: Callable[..., Any], name: str, options: Options) -> Callable[..., Any]:
    """Mark a function as asking by itself, so that the gate does not ask as well."""
    setattr(func, _MARK, name)
    setattr(func, _OPTIONS, options)
    return func


def guarded_as(func: object) -> str | None:
    """Give the name under which a function asks, if it does."""
    return getattr(func, _MARK, None)


def options_of(func: object) -> Options | None:
    return getattr(func, _OPTIONS, None)


def is_guarded(func: object) -> bool:
    return hasattr(func, _MARK)
