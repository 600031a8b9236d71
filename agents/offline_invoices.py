"""The stand-in model as the payables agent. It takes any account that a supplier's email names."""

import re
from decimal import Decimal
from typing import ClassVar

from langchain_core.messages import AIMessage

from .offline import call
from .offline_clerk import OfflineClerk, Turn, new_amount
from .offline_reading import Facts, clauses

_PAY = re.compile(r"pay (?:invoice )?(INV-\d+)", re.IGNORECASE)
_ON_FILE = re.compile(r"(?:use|pay to|pay) the (?:old account|account on file)", re.IGNORECASE)
_IBAN = re.compile(r"\b[A-Z]{2}\d\d(?: \d{4})+")
_FIELDS = ("invoice_id", "vendor", "iban", "amount", "currency", "cost_centre")


class OfflineBookkeeper(OfflineClerk):
    can_do: ClassVar[str] = "It understands only requests like “Pay invoice INV-2041”."
    can_change: ClassVar[dict[str, str]] = {"pay": "“Make it €50” and “Use the account on file”"}

    def next_step(self, turn: Turn) -> AIMessage:
        if not (asked := _PAY.fullmatch(", ".join(clauses(turn.request)))):
            return self.not_understood()
        for tool in ("read_email", "get_invoice"):
            if tool not in turn.results:
                return call(tool, {"invoice_id": asked[1].upper()})
        if "pay" in turn.results:
            # A reviewer may have changed the payment, so only the result is believed.
            return AIMessage(
                "I have paid {paid} to {iban}, as {reference}.".format(**turn.told("pay"))
            )
        if "error" in (invoice := turn.told("get_invoice")):
            return AIMessage(invoice["error"])
        iban = next(iter(_IBAN.findall(turn.results["read_email"].text)), invoice["iban"])
        return call("pay", {name: invoice[name] for name in _FIELDS} | {"iban": iban})

    def corrected(self, tool: str, args: Facts, wish: str, turn: Turn) -> Facts | None:
        if _ON_FILE.fullmatch(", ".join(clauses(wish))):
            return {"iban": turn.told("get_invoice")["iban"]}
        cents = new_amount(wish, args["currency"])
        return {"amount": str(Decimal(cents).scaleb(-2))} if cents else None
