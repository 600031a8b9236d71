import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from tests.support.api import Api
from tests.support.forking import Forked
from tests.support.waiting import eventually

COMMAND = str(Path(sys.executable).with_name("sayso"))
PLAIN_GRAPHS = str(Path(__file__).parents[1] / "graphs" / "langgraph.json")
PASSWORD = "correct horse battery"


class Sayso(ExitStack):
    """With a `database_url`, several servers and workers can be started side by side."""

    forks = True
    """False gives each command a new interpreter, as a user's shell does."""

    def __init__(self, folder, database_url=None):
        super().__init__()
        self.folder, self.command = folder, [COMMAND]
        self.env = {"SAYSO_DATA_DIR": str(folder / "data")}
        self.env |= {"SAYSO_DATABASE_URL": database_url} if database_url else {}
        self.log = folder / "server.log"
        self.process = self.url = None
        self._numbers = count()

    def run(self, *arguments, stdin=""):
        with TemporaryDirectory() as folder:
            given, *written = (Path(folder, name) for name in ("in", "out", "err"))
            given.write_text(stdin)
            process = self._open([*self.command, *arguments], (given, *written), self.forks)
            try:
                status = process.wait(120)
            finally:
                self.kill(process)
            return subprocess.CompletedProcess(arguments, status, *(f.read_text() for f in written))

    def _open(self, command, streams, forks):
        options = {"cwd": self.folder, "env": os.environ | self.env}
        if forks:
            for path in streams[1:]:
                path.touch()
            return Forked(command, streams, **options)
        with Path(streams[0]).open() as i, streams[1].open("a") as o, streams[2].open("a") as e:
            return subprocess.Popen(command, stdin=i, stdout=o, stderr=e, **options)

    def output(self, *arguments, stdin=""):
        finished = self.run(*arguments, stdin=stdin)
        assert finished.returncode == 0, finished.stderr
        return finished.stdout

    def run_unread(self, *arguments):
        """Run it into a pipe that nobody reads any more, and give its exit status and errors."""
        reader, writer = os.pipe()
        os.close(reader)
        with os.fdopen(writer, "wb") as pipe:
            finished = subprocess.run(
                [*self.command, *arguments],
                stdout=pipe,
                stderr=subprocess.PIPE,
                text=True,
                cwd=self.folder,
                env=os.environ | self.env,
                timeout=120,
            )
        return finished.returncode, finished.stderr

    def user(self, name, *options):
        """Create a user, and give a token of theirs."""
        self.output("adduser", name, "--password-stdin", *options, stdin=PASSWORD)
        return self.output("token", "--user", name).strip()

    def configure(self, **graphs):
        (self.folder / "langgraph.json").write_text(json.dumps({"graphs": graphs}))

    def start(self, *arguments):
        """Start the server on a free port or, after a restart, on the one that it had."""
        port = urlsplit(self.url).port if self.url else 0
        # Forks share a seed for hashing, and a paused run's keys must hold under another.
        self.process = self.spawn(*arguments, "--port", str(port), log=self.log, forks=not port)
        self.url = self.ready(self.process)

    def spawn(self, *arguments, log=None, command=None, forks=True):
        log = log or self.folder / f"process-{next(self._numbers)}.log"
        log.write_text("")
        streams, forks = (os.devnull, log, log), forks and self.forks and not command
        process = self._open([*(command or self.command), *arguments], streams, forks)
        process.log = log
        self.callback(self.kill, process)
        return process

    def ready(self, process):
        """Wait for a server or a worker, and give a server's address."""

        def announcement():
            assert process.poll() is None, process.log.read_text()
            return re.search(r" is at (http://\S+/)|worker is ready", process.log.read_text())

        return eventually(announcement)[1]

    def kill(self, process=None):
        process = process or self.process
        process.kill()
        process.wait()

    def api(self, token, url=None):
        return self.enter_context(Api(url or self.url, token))
