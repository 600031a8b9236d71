"""`sayso-mcp` in real processes, and a client that can stop at any point of a call."""

import json
import os
import re
import subprocess
import sys
import threading
from contextlib import ExitStack
from itertools import count
from pathlib import Path

from tests.support.waiting import eventually

SCRIPTS = Path(__file__).parents[1] / "gateway"
ENVIRONMENT = Path(__file__).parents[2] / ".venv" / "gateway"
COMMAND = str(ENVIRONMENT / "bin" / "sayso-mcp")


class Stdio:
    def __init__(self, process):
        self.process, self.heard, self._ids = process, [], count(1)
        self.reading = threading.Thread(
            target=lambda: self.heard.extend(map(json.loads, process.stdout)), daemon=True
        )
        self.reading.start()
        client = {"name": "test", "version": "1"}
        self.ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self.write(method="notifications/initialized")

    def write(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin, flush=True)

    def send(self, method, **params):
        self.write(id=(number := next(self._ids)), method=method, params=params)
        return number

    def answer(self, number):
        def look():
            found = next((each for each in self.heard if each.get("id") == number), None)
            assert found or self.reading.is_alive(), "The gateway has ended."
            return found

        return eventually(look)["result"]

    def ask(self, method, **params):
        return self.answer(self.send(method, **params))

    def begin(self, query, tool="run_sql", **more):
        return self.send("tools/call", name=tool, arguments={"query": query}, **more)

    def call(self, query, tool="run_sql", **more):
        return self.said(self.begin(query, tool, **more))

    def said(self, number):
        result = self.answer(number)
        return result.get("isError", False), "\n".join(each["text"] for each in result["content"])

    def hang_up(self):
        self.process.stdin.close()
        assert self.process.wait(120) == 0

    def kill(self):
        self.process.kill()
        self.process.wait()


class Gateways(ExitStack):
    def __init__(self, folder, url, token):
        super().__init__()
        self.folder, self.calls = folder, folder / "calls.jsonl"
        self.env = {"SAYSO_URL": url, "SAYSO_TOKEN": token, "PATH": os.environ["PATH"]}
        self.upstream = [sys.executable, "-I", "-S", str(SCRIPTS / "upstream.py"), str(self.calls)]
        self.calls.touch()

    def ran(self):
        return [*map(json.loads, self.calls.read_text().splitlines())]

    def let_it_end(self):
        self.calls.with_suffix(".go").touch()

    def stdio(self, *options, **env):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        client = Stdio(self._spawn([*options, "--", *self.upstream], env, **pipes))
        self.callback(client.reading.join)
        self.callback(client.kill)
        return client

    def http(self, servers, *options):
        """Give its address."""
        config, log = self.folder / "mcp.json", self.folder / f"{min(servers)}.log"
        config.write_text(json.dumps({"mcpServers": servers}))
        with log.open("w") as errors:
            process = self._spawn(["--config", config, "--port", "0", *options], {}, stderr=errors)

        def address():
            assert process.poll() is None, log.read_text()
            return re.search(r" is at (http://\S+/)", log.read_text())

        return eventually(address)[1]

    def _spawn(self, arguments, env, **pipes):
        process = subprocess.Popen(
            [COMMAND, *arguments], env=self.env | env, cwd=self.folder, text=True, **pipes
        )
        self.enter_context(process)
        self.callback(process.kill)
        return process
