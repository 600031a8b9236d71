import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from tests.support.api import Api
from tests.support.waiting import eventually

COMMAND = str(Path(sys.executable).with_name("sayso"))
PLAIN_GRAPHS = str(Path(__file__).parents[1] / "graphs" / "langgraph.json")
PASSWORD = "correct horse battery"


class Sayso(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.env = {"SAYSO_DATA_DIR": str(folder / "data")}
        self.log = folder / "server.log"
        self.process = self.url = None

    def run(self, *arguments, stdin=""):
        return subprocess.run(
            [COMMAND, *arguments],
            input=stdin,
            capture_output=True,
            text=True,
            cwd=self.folder,
            env=os.environ | self.env,
            timeout=120,
        )

    def output(self, *arguments, stdin=""):
        finished = self.run(*arguments, stdin=stdin)
        assert finished.returncode == 0, finished.stderr
        return finished.stdout

    def user(self, name, *options):
        """Create a user, and give a token of theirs."""
        self.output("adduser", name, "--password-stdin", *options, stdin=PASSWORD)
        return self.output("token", "--user", name).strip()

    def configure(self, **graphs):
        (self.folder / "langgraph.json").write_text(json.dumps({"graphs": graphs}))

    def start(self, *arguments):
        """Start a server on a free port or, after a restart, on the one that it had."""
        port = self.url.split(":")[2].strip("/") if self.url else "0"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [COMMAND, *arguments, "--port", port],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env=os.environ | self.env,
            )
        self.callback(self.kill, self.process)

        def address():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(r" is at (http://\S+/)", self.log.read_text())

        self.url = eventually(address, seconds=120)[1]

    def kill(self, process=None):
        process = process or self.process
        process.kill()
        process.wait()

    def api(self, token):
        return self.enter_context(Api(self.url, token))
