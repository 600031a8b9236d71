"""`sayso serve --reload`. The process stops as for a signal, and then starts again in its place."""

import os
import socket
import sys
import threading
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path

import watchfiles

from approvals.conf import conf
from approvals.hosting.project import Project

_SOCKET = "SAYSO_INHERITED_SOCKET"


def inherited_socket() -> socket.socket | None:
    """The port stays open through a restart, so that a request meanwhile only waits."""
    number = os.environ.pop(_SOCKET, "")
    if listener := number and socket.socket(fileno=int(number)):
        listener.set_inheritable(False)
    return listener or None


class Reloader:
    """Make it before the project is loaded, which changes the environment."""

    def __init__(self, listener: socket.socket, project: Project) -> None:
        self.changed = threading.Event()
        self._environment, self._socket = dict(os.environ), os.dup(listener.fileno())
        self._files = set(project.files)
        self._ignored = watchfiles.DefaultFilter(ignore_paths=[conf.DATA_DIR])
        roots = {*project.import_roots(), *(file.parent for file in project.files)}
        self._changes = watchfiles.watch(
            *filter(Path.is_dir, roots),
            watch_filter=self._is_code,
            stop_event=self.changed,
            rust_timeout=200,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        self._note(next(self._changes))  # It watches only from here on.
        self._thread = threading.Thread(target=self._watch, name="sayso-reload", daemon=True)
        self._thread.start()

    def restart_if_changed(self) -> None:
        if self.changed.is_set():
            sys.stdout.flush()
            os.set_inheritable(self._socket, True)
            environment = self._environment | {_SOCKET: str(self._socket)}
            os.execve(sys.executable, sys.orig_argv, environment)
        self.changed.set()
        self._thread.join()

    def _is_code(self, change: watchfiles.Change, path: str) -> bool:
        return Path(path) in self._files or (path.endswith(".py") and self._ignored(change, path))

    def _watch(self) -> None:
        for changes in self._changes:
            self._note(changes)

    def _note(self, changes: set[tuple[watchfiles.Change, str]]) -> None:
        for _change, path in changes:
            # Python would trust it after an edit of the same length within the same second.
            with suppress(OSError):
                Path(cache_from_source(path)).unlink()
        if changes:
            print(f"{min(path for _change, path in changes)} changed. Restarting.", flush=True)
            self.changed.set()
