"""Statements signed with Ed25519. docs/receipts.md gives the format."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

import rfc8785
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from sayso_client.shared.values import Json, JsonObject, jsonable, within_rfc8785

PublicKeys = Mapping[str, Ed25519PublicKey]
"""By id."""

IF_ROTATED = "If the key has been rotated, get the public keys again: sayso audit key"

_PUBLIC_PEM = re.compile(r"-----BEGIN PUBLIC KEY-----[^-]+-----END PUBLIC KEY-----")


def id_of(key: Ed25519PublicKey) -> str:
    return hashlib.sha256(key.public_bytes_raw()).hexdigest()[:16]


def by_id(keys: Iterable[Ed25519PublicKey]) -> PublicKeys:
    return {id_of(key): key for key in keys}


def signed(kind: str, contents: JsonObject, key: Ed25519PrivateKey) -> JsonObject:
    statement = within_rfc8785(jsonable({"type": kind, **contents, "key": id_of(key.public_key())}))
    return {**statement, "signature": key.sign(rfc8785.dumps(statement)).hex()}


def is_signed(statement: Json, kind: str, keys: PublicKeys) -> bool:
    """The type is signed too, so that one kind of statement cannot pass for another."""
    match statement:
        case {"type": str(said), "key": str(key_id), "signature": str(signature)} if (
            said == kind and key_id in keys and re.fullmatch("[0-9a-f]{128}", signature)
        ):
            rest = {name: value for name, value in statement.items() if name != "signature"}
            with suppress(InvalidSignature, rfc8785.CanonicalizationError):
                keys[key_id].verify(bytes.fromhex(signature), rfc8785.dumps(rest))
                return True
    return False


def public_pem(key: Ed25519PublicKey) -> str:
    form = serialization.PublicFormat.SubjectPublicKeyInfo
    return key.public_bytes(serialization.Encoding.PEM, form).decode()


def private_pem(key: Ed25519PrivateKey) -> str:
    form, unlocked = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return key.private_bytes(serialization.Encoding.PEM, form, unlocked).decode()


def read_public_keys(text: str) -> PublicKeys:
    """Read every key of a PEM file, or raise a ValueError."""
    with suppress(ValueError, UnsupportedAlgorithm):
        keys = map(serialization.load_pem_public_key, map(str.encode, _PUBLIC_PEM.findall(text)))
        if found := by_id(key for key in keys if isinstance(key, Ed25519PublicKey)):
            return found
    raise ValueError("holds no Ed25519 public key. `sayso audit key` prints it.")


def read_private_key(text: str) -> Ed25519PrivateKey:
    with suppress(ValueError, TypeError, UnsupportedAlgorithm):
        key = serialization.load_pem_private_key(text.encode(), password=None)
        if isinstance(key, Ed25519PrivateKey):
            return key
    raise ValueError("must be an Ed25519 private key in PEM, with no password.")
