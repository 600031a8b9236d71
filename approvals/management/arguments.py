"""Arguments that several commands take."""

from pathlib import Path

from approvals.domain import signatures
from approvals.domain.errors import Refusal
from approvals.domain.text_files import read_text


def public_keys_in(path: Path) -> signatures.PublicKeys:
    try:
        return signatures.read_public_keys(read_text(path))
    except ValueError as error:
        raise Refusal(f"{path} {error}") from None
