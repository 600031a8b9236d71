"""Tokens on their way to a client, and many clients at once."""

import json
import time
from contextlib import ExitStack, closing

from tests.bench.rig import p50, p95, report, serving, timed


def _opened(rig, text):
    body = {"assistant_id": "bench", "input": {"messages": text}, "stream_mode": "messages-tuple"}
    (line := rig.line()).request("POST", "/langgraph/runs/stream", json.dumps(body), line.headers)
    return line, line.getresponse()


def _first_token(response):
    """The model's first token is the time at which it wrote it."""
    token = next(line for line in response if line.startswith(b"data: [")).partition(b" ")[2]
    return time.time() - float(json.loads(token)[0]["content"])


def first_token(cluster):
    with serving(cluster, "speaker.py:graph") as rig:
        if cluster:  # So that the tokens cross processes.
            rig.kill()
            rig.ready(rig.spawn("worker"))
            rig.start("serve", "--no-worker")
        delays = []
        for _ in range(41):
            line, response = _opened(rig, "0")
            with closing(line):
                delays.append(_first_token(response))
                response.read()
    figures = f"p50 {p50(delays[1:]):.0f} ms, p95 {p95(delays[1:]):.0f} ms"
    report("The first token, after the model's", figures, "50 ms", p95(delays[1:]) <= 50)


def many_open(cluster):
    """Each is a run of its own, whose model writes a token a second."""
    with (
        serving(cluster, "speaker.py:graph", SAYSO_MAX_PARALLEL_RUNS="200") as rig,
        ExitStack() as stack,
    ):
        inbox = rig.browser(rig.script("sessions", 1)[0])
        alone = [timed(lambda: inbox.fetch("/")) for _ in range(30)]
        for _ in range(200):
            line, response = _opened(rig, "600")
            stack.callback(line.close)
            _first_token(response)
        inbox.close()  # The server has hung up on it by now.
        beside = [timed(lambda: inbox.fetch("/")) for _ in range(30)]
    figures = f"{p50(beside):.0f} ms against {p50(alone):.0f} ms"
    report("The inbox beside 200 open streams, p50", figures, "under 250 ms", p50(beside) < 250)
