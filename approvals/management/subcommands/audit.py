from collections import defaultdict
from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from approvals.audit import keys, verification
from approvals.audit.chain import sealed_events
from approvals.audit.export import exported
from approvals.domain import signatures
from approvals.management.base import SaysoCommand, public_keys_in
from approvals.notifications.signed_heads import sign_head
from approvals.reviews.reconciling import verify_register
from sayso_client.shared.values import dumps

_UNCHECKED = "This machine has no signing key, so the public key is as the database gives it."


class Command(SaysoCommand):
    help = "Check, export or sign the audit trail, or print or rotate the key that signs it."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", choices=["verify", "export", "sign", "key", "rotate-key"])
        parser.add_argument(
            "--head",
            metavar="HASH",
            help="With verify: a head that was noted earlier, which must still be in the chain.",
        )
        parser.add_argument(
            "--key",
            type=Path,
            metavar="PEM_FILE",
            help="With verify: the public keys to trust, on a machine without the signing key.",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        match options["action"]:
            case "verify":
                self._verify(options["head"], options["key"])
            case "export":
                for event in exported(sealed_events()):
                    self.stdout.write(dumps(event))
            case "sign":
                self.stdout.write(dumps(sign_head()))
            case "key":
                self._print_keys()
            case "rotate-key":
                self.stdout.write(f"The signing key is now {keys.rotate()}.")
                self.stdout.write("Give those who check receipts what `sayso audit key` prints.")

    def _verify(self, head: str | None, key_file: Path | None) -> None:
        trusted = public_keys_in(key_file) if key_file else None
        chain, erasures = verification.verify(earlier_head=head, keys=trusted), defaultdict(list)
        if chain.signed and not (trusted or keys.own_key()):
            self.warn(f"{_UNCHECKED} To be sure of it, give --key.")
        for number, erasure in chain.redacted.items():
            erasures[erasure].append(str(number))
        for erasure, numbers in sorted(erasures.items()):
            self.stdout.write(f"Redacted by the erasure in event {erasure}: {', '.join(numbers)}")
        count = verify_register(trusted or keys.trusted_keys())
        self.stdout.write(f"The records of all {count} requests agree with the trail.")
        signed = f" It is signed up to event {chain.signed}." if chain.signed else ""
        self.stdout.write(
            f"The chain of {chain.count} events is whole.{signed} Its head is {chain.head}"
        )

    def _print_keys(self) -> None:
        """The one in force comes first, and earlier ones follow, for earlier receipts."""
        if not keys.recorded_keys():
            keys.signing_key()
        if keys.own_key() is None:
            self.warn(_UNCHECKED)
        self.stdout.write("".join(map(signatures.public_pem, keys.trusted_keys().values())))
