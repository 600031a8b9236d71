"""The same cycles on Aegra, the open host that a user would pick instead.

It runs with no sign-in, audit trail or crash recovery. docs/performance.md says how to install it.
"""

import json
import os
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median

from tests.bench.cycles import load, through
from tests.bench.proxy import Proxy
from tests.bench.rig import HERE, Line, report, serving, timed
from tests.support.waiting import eventually

TARGETS = {0: 1.1, 2: 1.1, 10: 1.5}
"""By how many milliseconds away the database is."""


@contextmanager
def running(program, database_url):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}/"
    env = {
        "DATABASE_URL": database_url,
        "AEGRA_CHECKPOINT_DURABILITY": "sync",
        "LOG_LEVEL": "WARNING",
        "PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}",
    }

    def is_up():
        assert process.poll() is None, (folder / "log").read_text()
        with suppress(ConnectionError):
            return Line(url).fetch("/health")

    with tempfile.TemporaryDirectory() as name, ((folder := Path(name)) / "log").open("w") as log:
        graphs = {"bench": f"{HERE}/graphs.py:three"}
        (folder / "aegra.json").write_text(json.dumps({"graphs": graphs}))
        process = subprocess.Popen(
            [program, "serve", "--host", "127.0.0.1", "--port", str(port)],
            cwd=folder,
            env=os.environ | env,
            stdout=log,
            stderr=log,
            start_new_session=True,  # It starts its server as a child.
        )
        try:
            eventually(is_up)
            yield url
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def cycle_on(url):
    line = Line(url, **{"Content-Type": "application/json"})

    def cycle():
        thread = json.loads(line.fetch("/threads", {"metadata": {}}))["thread_id"]

        def run(**body):
            path = f"/threads/{thread}/runs/wait"
            return json.loads(line.fetch(path, {"assistant_id": "bench", **body}))

        def resume():
            assert run(command={"resume": True})["done"]

        assert "done" not in run(input={"amount": 5})
        return timed(resume)

    return cycle


def measure(cluster, program):
    if cluster is None:
        return
    with (
        Proxy(cluster) as proxy,
        serving(proxy) as rig,
        running(program, proxy.new_database()) as url,
    ):
        sides = (lambda: through(rig.line()), lambda: cycle_on(url))
        for side in sides:
            side()()
            load(side, 16, 6)
        for delay, least in TARGETS.items():
            proxy.round_trip = delay / 1000
            rounds = [[load(side, 16, 4)[0] for side in sides] for _ in range(5)]
            ours, theirs = map(median, zip(*rounds, strict=True))
            figures = f"{ours:.1f} against {theirs:.1f}: {ours / theirs:.2f}"
            name = f"Cycles per second against Aegra, {delay} ms away"
            report(name, figures, f"at least {least}", ours >= least * theirs)
