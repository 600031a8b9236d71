from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from approvals.domain.errors import Refusal
from approvals.domain.text_files import read_text
from approvals.features.receipts import verifying
from approvals.management.base import SaysoCommand, public_keys_in


class Command(SaysoCommand):
    name = "receipt"
    summary = "Verify a signed receipt"
    help = "Check a signed receipt, and say what it proves. It needs no database."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", choices=["verify"])
        parser.add_argument("file", type=Path)
        parser.add_argument(
            "--key",
            type=Path,
            required=True,
            metavar="PEM_FILE",
            help="What `sayso audit key` printed.",
        )

    def needs_tables(self, options: dict[str, Any]) -> bool:
        return False

    def handle(self, *args: Any, **options: Any) -> None:
        keys, path = public_keys_in(options["key"]), options["file"]
        if path.is_file() and path.stat().st_size > verifying.MAX_BYTES:
            raise CommandError(f"{path} is over 500 MB, which no receipt is.")
        text = read_text(path)
        try:
            self.stdout.write("\n".join(verifying.verify(text, keys)))
        except Refusal as refusal:
            raise CommandError(f"{path} proves nothing. {refusal}") from None
