"""A loopback server that the real Stripe SDK talks to. It keeps refunds and honours keys."""

import json
from urllib.parse import parse_qsl, urlsplit

from tests.support.loopback import Handler, LoopbackServer


class FakeStripe(LoopbackServer):
    """`faults` are for the next refund requests: 409, 429, "500", "500 after paying" or "lost"."""

    def __init__(self):
        super().__init__(_Handler)
        self.currency, self.paid, self.status = "eur", 12900, "succeeded"
        self.refunds, self.keys, self.faults, self.posts = [], {}, [], 0
        self.lists_refunds, self.payments_found = True, 1

    def payment(self):
        return {
            "id": "pi_1",
            "object": "payment_intent",
            "currency": self.currency,
            "amount_received": self.paid,
            "receipt_email": "pat@example.com",
            "latest_charge": {"amount_refunded": sum(each["amount"] for each in self.refunds)},
        }

    def refund(self, form):
        left = self.paid - self.payment()["latest_charge"]["amount_refunded"]
        if (amount := int(form.get("amount", left))) > left:
            return _error(400, "invalid_request_error", "That is more than is left to refund.")
        metadata = {k[9:-1]: v for k, v in form.items() if k.startswith("metadata[")}
        made = {"id": f"re_{len(self.refunds) + 1}", "object": "refund", "status": self.status}
        self.refunds.append({**made, "amount": amount, "metadata": metadata})
        return 200, self.refunds[-1]


def _error(status, kind, message):
    return status, {"error": {"type": kind, "message": message}}


class _Handler(Handler):
    def do_GET(self):
        fake = self.server
        listed = fake.refunds if fake.lists_refunds else []
        payments = [fake.payment() | {"id": f"pi_{n + 1}"} for n in range(fake.payments_found)]
        found = {
            "/v1/payment_intents/pi_1": fake.payment(),
            "/v1/payment_intents/search": {"object": "search_result", "data": payments},
            "/v1/refunds": {"object": "list", "has_more": False, "data": listed},
        }.get(urlsplit(self.path).path)
        self._send(
            *((200, found) if found else _error(404, "invalid_request_error", "No such thing."))
        )

    def do_POST(self):
        fake, form, key = self.server, dict(parse_qsl(self.body())), self.headers["Idempotency-Key"]
        fake.posts += 1
        fault = fake.faults.pop(0) if fake.faults else None
        if fault in (409, 429):
            return self._send(*_error(fault, "invalid_request_error", "Not now."))
        if key not in fake.keys:
            answer = None if fault == "500" else fake.refund(form)
            is_broken = fault in ("500", "500 after paying")
            fake.keys[key] = form, _error(500, "api_error", "Oops.") if is_broken else answer
        first, answer = fake.keys[key]
        if first != form:
            answer = _error(400, "idempotency_error", "This key was used with other parameters.")
        return None if fault == "lost" else self._send(*answer)

    def _send(self, status, body):
        self.reply(status, json.dumps(body))
