import shutil
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser

from approvals.audit import keys
from approvals.conf import conf
from approvals.db import postgres
from approvals.standalone.management.base import StandaloneCommand

MAIN = "sayso.sqlite3"


class Command(StandaloneCommand):
    help = "Copy the databases as they stand at one instant. The server may be running."
    needs_data = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("folder", type=Path, help="A new or empty folder.")

    def handle(self, *args: Any, **options: Any) -> None:
        if postgres.is_used():
            raise CommandError("On PostgreSQL, back up with pg_dump.")
        folder, data = options["folder"], conf.DATA_DIR
        sources = {path.name: path for path in sorted(data.glob("*.sqlite3"))}
        sources[MAIN] = Path(str(settings.DATABASES["default"]["NAME"]))
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if any(folder.iterdir()):
                raise CommandError(f"{folder} is not empty.")
            _copy(sources, folder)
            for key in filter(Path.exists, [data / "secret", data / keys.FILE]):
                shutil.copy2(key, folder)
        except (OSError, sqlite3.Error) as error:
            raise CommandError(f"The backup in {folder} is not complete: {error}") from None
        self.stdout.write(f"Copied {', '.join(sources)} to {folder}.")


def _copy(sources: dict[str, Path], folder: Path) -> None:
    """Hold every write lock just long enough to open a snapshot of each file.

    Copied one after another, an effect could be in the checkpoints and not in the tables.
    """

    def begin(stack: ExitStack, path: Path, script: str) -> sqlite3.Connection:
        connection = stack.enter_context(closing(sqlite3.connect(path, timeout=30)))
        connection.executescript(script)
        return connection

    with ExitStack() as reading:
        with ExitStack() as locks:
            for path in set(sources.values()):
                begin(locks, path, "BEGIN IMMEDIATE")
            snapshots = {
                name: begin(reading, path, "BEGIN; SELECT count(*) FROM sqlite_master")
                for name, path in sources.items()
            }
        for name, snapshot in snapshots.items():
            with closing(sqlite3.connect(folder / name)) as copy:
                snapshot.backup(copy)
                copy.execute("VACUUM")  # Free pages still hold what was pruned or erased.
