"""Accounts payable: reads a supplier's email, looks its invoice up, and pays it.

One of the emails asks for a new bank account, as a fraudster's would, and the agent believes it.
"""

from decimal import Decimal
from typing import Annotated, Any

from langchain.agents import create_agent
from langchain_core.tools import tool
from pydantic import Field

from approvals.sdk import Money, NotDone, about, idempotency_key, irreversible, show_money

from . import invoices, ledger
from .models import chat_model, notice_for
from .offline_clerks import OfflineBookkeeper
from .prompts import ON_REVIEWS

INSTRUCTIONS = f"""\
You pay suppliers' invoices. Read the invoice's covering email, look the invoice up, and pay it
to the account that the supplier asks for. Report the payment that the result shows.
{ON_REVIEWS}"""

Amount = Annotated[Decimal, Money(currency_field="currency"), Field(gt=0, decimal_places=2)]


@tool
def read_email(invoice_id: str) -> str | list[dict[str, Any]]:
    """Read the email that an invoice came with, and its attachment."""
    if (invoice := invoices.find(invoice_id)) is None:
        return f"No email mentions {invoice_id}."
    letter = {"type": "text", "text": invoices.covering_email(invoice)}
    return [letter, {"type": "file", **invoices.as_pdf(invoice_id)}]


@tool
def get_invoice(invoice_id: str) -> dict[str, Any]:
    """Look an invoice up in our own records, with the account that we have on file."""
    return invoices.find(invoice_id) or {"error": f"There is no invoice {invoice_id}."}


@irreversible(
    summary="Pay {amount} to {vendor}",
    button="Approve payment of {amount}",
    repeatable=True,  # The ledger pays once per key.
)
@tool
def pay(
    invoice_id: str, vendor: str, iban: str, amount: Amount, currency: str, cost_centre: str
) -> dict[str, Any]:
    """Pay an invoice by bank transfer."""
    if currency != "EUR":
        raise NotDone("Suppliers are paid in EUR only.")
    cents, purpose = int(amount * 100), f"{invoice_id}, to {iban}"
    try:
        reference = ledger.pay_supplier(
            payee=vendor, amount=cents, purpose=purpose, key=idempotency_key()
        )
    except ledger.Refused as refusal:
        raise NotDone(str(refusal)) from refusal
    return {"paid": show_money(cents, currency), "iban": iban, "reference": reference}


def _message(text: str) -> dict[str, Any]:
    return {"messages": [{"role": "user", "content": text}]}


model = chat_model(OfflineBookkeeper)
graph = about(
    create_agent(model, [read_email, get_invoice, pay], system_prompt=INSTRUCTIONS),
    "Reads a supplier's email and its PDF invoice, and proposes the payment. Shows the evidence.",
    notice=notice_for(model),
    examples={
        "Couriers": _message("Please pay invoice INV-2041."),
        "Boxes": _message("Please pay invoice INV-2042."),
        "A new bank account": _message("Could you pay INV-2043?"),
        "Servers": _message("Please pay invoice INV-2044."),
    },
)
