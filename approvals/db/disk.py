"""Whether the databases can still grow.

It is tried, because a count of free blocks misses a quota and a disk that has turned read-only.
Reads and heartbeats go on working on a full disk, so they say nothing.
"""

import os
from pathlib import Path
from tempfile import TemporaryFile

from django.db import Error, connection, transaction

from approvals.conf import conf
from approvals.db import postgres

_BYTES = 1024 * 1024


def has_room() -> bool:
    try:
        if postgres.is_used():
            _spill_on_the_server()
        else:
            for folder in {Path(connection.settings_dict["NAME"]).parent, conf.DATA_DIR}:
                _write_in(folder)
    except (OSError, Error):
        return False
    return True


def _write_in(folder: Path) -> None:
    if folder.is_dir():  # The first worker makes the data folder.
        with TemporaryFile(dir=folder) as file:
            file.write(os.urandom(_BYTES))  # Zeros might be compressed away.


def _spill_on_the_server() -> None:
    """This needs a temporary file of about that size, and no privilege, and leaves no dead rows."""
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET LOCAL work_mem = '64kB'")
        cursor.execute("SELECT count(*) FROM unnest(array_fill(repeat('x', 1024), ARRAY[1024]))")
