import hashlib
import io
import json

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from django.core.management import call_command
from fido2 import cbor
from fido2.cose import ES256
from fido2.utils import websafe_encode

from approvals.audit.chain import sealed_events
from approvals.models import AuditEvent
from approvals.standalone.cli import Program
from tests.support.api import ok
from tests.support.audit import unguarded


def command(name, *arguments):
    found, output = Program().fetch_command(name), io.StringIO()
    call_command(found, *map(str, arguments), stdout=output, stderr=io.StringIO())
    return output.getvalue()


def carry_out(bot, review, outcome="succeeded", **report):
    effect = ok(bot.post(f"/reviews/{review['id']}/claim"), 201)
    body = {"outcome": outcome, "start": effect["start"], **report}
    return ok(bot.post(f"/effects/{effect['id']}/report", json=body))


def paid(bot, api, amount=12900, result=None, **more):
    ok(api.send_decision(review := bot.ask_to_pay(amount, **more), "approve"))
    carry_out(bot, review, result=result)
    return review


def rewrite(number, **changes):
    """Change an event, and give the rest of the chain fresh hashes."""
    previous = None
    with unguarded():
        for event in list(sealed_events().filter(number__gte=number)):
            vars(event).update({"previous_hash": previous} if previous else changes)
            event.hash = previous = event.expected_hash()
            AuditEvent.objects.filter(pk=event.pk).delete()
            event.save(force_insert=True)


def assertion_for(challenge):
    """What a passkey would answer."""
    key = ec.generate_private_key(ec.SECP256R1())
    said = {"type": "webauthn.get", "challenge": websafe_encode(challenge)}
    client = json.dumps(said | {"origin": "https://sayso.example"}).encode()
    device = hashlib.sha256(b"sayso.example").digest() + b"\x05" + bytes(4)
    parts = {
        "credential_id": b"one",
        "public_key": cbor.encode(ES256.from_cryptography_key(key.public_key())),
        "authenticator_data": device,
        "client_data": client,
        "signature": key.sign(device + hashlib.sha256(client).digest(), ec.ECDSA(hashes.SHA256())),
    }
    return {name: websafe_encode(part) for name, part in parts.items()}


def pdf_saying(text):
    drawn = f"BT /F1 12 Tf 20 50 Td <{text.encode().hex()}> Tj ET"
    return (
        "%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n"
        "2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
        "3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 400 100]/Contents 4 0 R"
        "/Resources<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>endobj\n"
        f"4 0 obj<</Length {len(drawn)}>>stream\n{drawn}\nendstream endobj\n"
        "trailer<</Root 1 0 R>>\n%%EOF"
    ).encode()
