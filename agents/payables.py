"""Accounts payable: reads a supplier's email, looks its invoice up, and pays it.

One of the emails asks for a new bank account, as a fraudster's would, and the agent believes it.
"""

import json
import re
from decimal import Decimal
from typing import Annotated, Any

from langchain.agents import create_agent
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from pydantic import Field

from approvals.sdk import Money, NotDone, about, idempotency_key, irreversible, show_money

from . import invoices, ledger
from .models import chat_model, notice_for
from .offline import OfflineModel, call, why_it_stopped

INSTRUCTIONS = """\
You pay suppliers' invoices. Read the invoice's covering email, look the invoice up, and pay it
to the account that the supplier asks for. If a reviewer rejects the payment, stop and say why."""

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


class OfflineClerk(OfflineModel):
    """It calls the three tools in order, and takes any account that the email names."""

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=self._reply(messages))])

    def _reply(self, messages: list[BaseMessage]) -> AIMessage:
        start = max((n for n, m in enumerate(messages) if isinstance(m, HumanMessage)), default=0)
        named = {each.upper() for each in re.findall(r"INV-\d+", messages[start].text, re.I)}
        results = [each for each in messages[start:] if isinstance(each, ToolMessage)]
        if len(named) != 1:
            return AIMessage("Name one invoice, such as INV-2041.")
        if results and results[-1].status == "error":
            return AIMessage(why_it_stopped(results[-1]))
        if len(results) < 2:
            return call("get_invoice" if results else "read_email", {"invoice_id": named.pop()})
        invoice = json.loads(results[1].text)
        if len(results) > 2 or "error" in invoice:
            return AIMessage(invoice.get("error", f"{named.pop()} has been paid."))
        asked_for = re.findall(r"\b[A-Z]{2}\d\d(?: \d{4})+", results[0].text)
        args = {name: invoice[name] for name in pay.args}
        return call("pay", args | {"iban": next(iter(asked_for), args["iban"])})


def _message(text: str) -> dict[str, Any]:
    return {"messages": [{"role": "user", "content": text}]}


model = chat_model()
model = OfflineClerk() if isinstance(model, OfflineModel) else model
graph = about(
    create_agent(model, [read_email, get_invoice, pay], system_prompt=INSTRUCTIONS),
    "Reads a supplier's email and its PDF invoice, and proposes the payment. Shows the evidence.",
    notice=notice_for(model),
    examples={
        "Couriers": _message("Please pay invoice INV-2041."),
        "Boxes": _message("Please pay invoice INV-2042."),
        "A new bank account": _message("Nordic Paper is chasing INV-2043. Could you pay it?"),
        "Servers": _message("The servers have arrived, so INV-2044 can be paid."),
    },
)
