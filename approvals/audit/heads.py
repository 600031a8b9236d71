"""The signed head of the chain. A copy in the data folder outlasts an attack on the database."""

from django.utils import timezone

from approvals.audit.keys import signing_key
from approvals.conf import conf, write_privately
from approvals.domain import signatures
from approvals.domain.errors import Conflict
from approvals.domain.signatures import PublicKeys
from approvals.domain.text_files import read_text
from approvals.models import Signature
from sayso_client.shared import values
from sayso_client.shared.values import Json, JsonObject

FILE = "signed-head.json"
_TYPE = "sayso.head"


def stored_head() -> JsonObject | None:
    return Signature.objects.filter(type=_TYPE).values_list("statement", flat=True).first()


def signed_heads(keys: PublicKeys) -> dict[str, JsonObject]:
    """Give the database's and the data folder's, by what to call them in a message."""
    found: dict[str, Json] = {"the signed head": stored_head()}
    if (path := conf.DATA_DIR / FILE).exists():
        try:
            found[f"the signed head in {FILE}"] = values.loads(read_text(path))
        except ValueError:
            raise Conflict(f"{FILE} in the data folder cannot be read.") from None
    heads = {name: head for name, head in found.items() if head is not None}
    for name, head in heads.items():
        if not signatures.is_signed(head, _TYPE, keys):
            words = f"The chain is broken: {name} was not signed with a recorded key."
            raise Conflict(f"{words} {signatures.IF_ROTATED}")
    return heads


def save_head(number: int, head: str) -> JsonObject:
    contents = {"number": number, "hash": head, "at": timezone.now()}
    Signature(_TYPE, statement := signatures.signed(_TYPE, contents, signing_key())).save()
    return statement


def save_copy(statement: JsonObject) -> None:
    write_privately(FILE, values.dumps(statement))
