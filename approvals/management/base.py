"""What Sayso's commands share."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError

from approvals.domain import signatures
from approvals.domain.errors import Refusal
from approvals.domain.text_files import read_text

_AS_BY_SIGPIPE = 141


@contextmanager
def quiet_on_broken_pipe() -> Iterator[None]:
    """Stop without a word when the output's reader has gone, as `head` does."""
    try:
        try:
            yield
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes it at exit.
        sys.exit(_AS_BY_SIGPIPE)


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """For imports. What they make stays, so searching it for cycles only slows the start."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def public_keys_in(path: Path) -> signatures.PublicKeys:
    try:
        return signatures.read_public_keys(read_text(path))
    except ValueError as error:
        raise Refusal(f"{path} {error}") from None


class SaysoCommand(BaseCommand):
    """Shows a refusal without a traceback."""

    name: str
    """A feature's command states it. The others are named by their modules."""
    summary = ""
    """A feature's line in `sayso --help`, if its `help` is too long for that."""
    requires_system_checks = []
    needs_data = False
    """Whether it would only seem to succeed on a new installation, as when run from elsewhere."""
    waits_for_database = False
    """Whether it is a service, which a machine may start before PostgreSQL."""

    def needs_tables(self, options: dict[str, Any]) -> bool:
        return True

    def warn(self, words: str) -> None:
        """Write to standard error, but not in the colour of an error."""
        self.stderr.write(words, style_func=str)

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except Refusal as refusal:
            raise CommandError(str(refusal)) from None
