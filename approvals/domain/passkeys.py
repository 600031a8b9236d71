"""Checking a passkey's assertion long after it was given, with nothing but what was kept of it."""

import hashlib

from cryptography.exceptions import InvalidSignature
from fido2 import cbor
from fido2.cose import CoseKey
from fido2.utils import websafe_decode
from fido2.webauthn import AuthenticatorData, CollectedClientData

from sayso_client.shared.values import JsonObject


def challenge_for(subject: str, nonce: str) -> bytes:
    return hashlib.sha256(f"{subject}:{nonce}".encode()).digest()


def origin_of(assertion: JsonObject, challenge: bytes) -> str | None:
    """Give the site at which the passkey signed this challenge, or None if it did not."""
    try:
        parts = {name: websafe_decode(part) for name, part in assertion.items()}
        client = CollectedClientData(parts["client_data"])
        device = AuthenticatorData(parts["authenticator_data"])
        key = CoseKey.parse(dict(cbor.decode(parts["public_key"])))  # type: ignore[arg-type]
        key.verify(device + client.hash, parts["signature"])
    except (InvalidSignature, KeyError, NotImplementedError, TypeError, ValueError):
        return None
    is_for_it = (client.type, client.challenge) == (CollectedClientData.TYPE.GET, challenge)
    return client.origin if is_for_it and device.is_user_present() else None
