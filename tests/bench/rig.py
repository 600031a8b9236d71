"""A fresh installation to measure, and a client that costs the machine little."""

import http.client
import json
import os
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median, quantiles
from urllib.parse import urlsplit

from tests.support.processes import Sayso

HERE = Path(__file__).parent


class Line(http.client.HTTPConnection):
    def __init__(self, url, **headers):
        super().__init__(urlsplit(url).netloc, timeout=600)
        self.headers = headers

    def fetch(self, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        self.request("POST" if data else "GET", path, data, self.headers)
        response = self.getresponse()
        text = response.read()
        assert response.status < 300, (path, response.status, text[:300])
        return text

    def api(self, path, body=None):
        return json.loads(self.fetch(f"/api/v1{path}", body))

    def settled(self, run):
        return self.api(f"/runs/{run['id']}?wait=60")


class Rig(Sayso):
    forks = False

    def line(self):
        return Line(self.url, Authorization=f"Bearer {self.token}")

    def browser(self, session):
        return Line(self.url, Cookie=f"sayso_session={session}")

    def megabytes(self, measure="VmRSS"):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{measure}:\s+(\d+)", status)[1]) / 1024

    def cpu_seconds(self):
        ticks = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    def stored_megabytes(self, name):
        with closing(sqlite3.connect(self.folder / "data" / name)) as file:
            query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            return file.execute(query).fetchone()[0] / 1e6

    def require_approval(self, agent, node="pay"):
        (self.folder / "rules.yaml").write_text(f"rules: [{{agent: {agent}, node: {node}}}]")
        self.output("rules", "import", "rules.yaml")

    def script(self, *arguments):
        """Run `seed.py` on this installation, and give what it prints."""
        command = [sys.executable, "-m", "tests.bench.seed", *map(str, arguments)]
        environment = os.environ | self.env | {"DJANGO_SETTINGS_MODULE": "approvals.settings"}
        return json.loads(subprocess.check_output(command, env=environment))


@contextmanager
def serving(cluster, graph="graphs.py:three", **env):
    with (
        tempfile.TemporaryDirectory() as folder,
        Rig(Path(folder), cluster and cluster.new_database()) as rig,
    ):
        rig.env |= {"SAYSO_MAX_REQUESTS_PER_MINUTE": "1000000", **env}
        fan_outs = {name: f"{HERE}/graphs.py:{name}" for name in ("asking", "plain")}
        rig.configure(bench=f"{HERE}/{graph}", **fan_outs)
        rig.token = rig.user("rita")
        rig.start("serve")
        yield rig


def timed(function):
    began = time.perf_counter()
    function()
    return time.perf_counter() - began


def p50(seconds):
    return 1000 * median(seconds)


def p95(seconds):
    return 1000 * quantiles(seconds, n=20)[-1]


def report(measure, figures, target, is_met):
    print(f"| {measure} | {figures} | {target} | {'met' if is_met else '**missed**'} |", flush=True)
