"""Choosing how a step is shown. Each argument names the field that holds that part."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class EmailPreview:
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
