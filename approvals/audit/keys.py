"""The installation's signing key, and the public keys that it has had.

The database lists those, and the key in force signs the list. So nobody who can only write to the
database can add one.
"""

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from approvals.accounts.actors import OPERATOR
from approvals.audit.events import record
from approvals.conf import conf, write_privately
from approvals.db import locks
from approvals.db.transactions import write_transaction
from approvals.domain import signatures
from approvals.domain.errors import Conflict
from approvals.domain.signatures import PublicKeys
from approvals.domain.text_files import read_text
from approvals.models import Signature
from sayso_client.shared.language import gettext as _

FILE = "signing-key.pem"
_LIST = "sayso.keys"


def signing_key() -> Ed25519PrivateKey:
    """Give this process's key, which is made on first use. Refuse unless it is the recorded one."""
    if not recorded_keys():
        _record_first_key()
    own, recorded = own_key(), recorded_keys()
    if own is None or signatures.id_of(own.public_key()) != next(iter(recorded)):
        raise _not_the_recorded_key(recorded)
    return own


def own_key() -> Ed25519PrivateKey | None:
    if conf.SIGNING_KEY or not (path := conf.DATA_DIR / FILE).exists():
        return conf.SIGNING_KEY
    try:
        return signatures.read_private_key(read_text(path))
    except ValueError as error:
        raise Conflict(f"{FILE} in the data folder {error}") from None


def recorded_keys() -> PublicKeys:
    """Give them newest first, on the database's word alone."""
    if (row := Signature.objects.filter(type=_LIST).first()) is None:
        return {}
    try:
        listed = map(bytes.fromhex, row.statement["keys"])
        keys = signatures.by_id(map(Ed25519PublicKey.from_public_bytes, listed))
    except (KeyError, TypeError, ValueError):
        keys = {}
    if not signatures.is_signed(row.statement, _LIST, dict(list(keys.items())[:1])):
        raise Conflict("The database's list of signing keys has been altered.")
    return keys


def trusted_keys() -> PublicKeys:
    """Give the recorded keys, held against this process's own if it has one."""
    own, recorded = own_key(), recorded_keys()
    if own is None:
        return recorded
    if recorded and signatures.id_of(own.public_key()) != next(iter(recorded)):
        raise _not_the_recorded_key(recorded)
    return recorded or signatures.by_id([own.public_key()])


@write_transaction()
def rotate() -> str:
    """Record the key of the setting or, without one, make a new key. The old one is not needed."""
    locks.lock("signing key")
    new, earlier = conf.SIGNING_KEY or Ed25519PrivateKey.generate(), recorded_keys()
    if (key_id := signatures.id_of(new.public_key())) in earlier:
        raise Conflict("SAYSO_SIGNING_KEY is already on record. Set it to the new key first.")
    _record(new, earlier)
    record("key.rotated", OPERATOR, key=key_id, earlier=next(iter(earlier), None))
    return key_id


@write_transaction()
def _record_first_key() -> None:
    locks.lock("signing key")
    if not recorded_keys():
        _record(own_key() or Ed25519PrivateKey.generate(), {})


def _record(key: Ed25519PrivateKey, earlier: PublicKeys) -> None:
    listed = [each.public_bytes_raw().hex() for each in (key.public_key(), *earlier.values())]
    Signature(_LIST, signatures.signed(_LIST, {"keys": listed}, key)).save()
    if conf.SIGNING_KEY is None:
        write_privately(FILE, signatures.private_pem(key))


def _not_the_recorded_key(recorded: PublicKeys) -> Conflict:
    words = _(
        "This process does not have the signing key that the database records ({key}). "
        "Set SAYSO_SIGNING_KEY to that key. If it is lost, run: sayso audit rotate-key"
    )
    return Conflict(words.format(key=next(iter(recorded))))
