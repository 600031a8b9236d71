"""What could cost more than its share, at its usual size and at ten times that."""

import json
import resource
import socket
import time
from contextlib import ExitStack, closing
from urllib.parse import urlsplit
from uuid import uuid4

from approvals.domain.evidence import messages, tracing
from tests.bench.rig import report, serving
from tests.evidence.parts import result


def lookalikes(cluster):
    def cost(count):
        known = [f"ap@customer-{n}.example.com" for n in range(12 * count)]
        args = {"to": [f"ap@custoner-{n}.example.com" for n in range(count)]}
        sources = [*tracing.sources_in(messages.read(result("customers", known)))]
        began = time.process_time()
        assert all("like" in each for each in tracing.trace(args, None, sources)["values"].values())
        return time.process_time() - began

    few, many = cost(200), cost(2_000)
    figures = f"{many:.2f} s against {few:.2f} s"
    report("CPU for 2,000 look-alikes among 24,000, against a tenth", figures, "3 s", many < 3)


def unread_streams(cluster):
    """Each is a run of its own, and they start a quarter of a second apart."""
    body = json.dumps({"assistant_id": "bench", "input": {"messages": []}, "stream_mode": "custom"})
    for count in (20, 200):
        with serving(cluster, "growing.py:flood") as rig, ExitStack() as stack:
            before = rig.megabytes()
            for _ in range(count):
                line = stack.enter_context(closing(rig.line()))
                line.sock = socket.socket()
                line.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4_096)
                line.sock.connect(("127.0.0.1", urlsplit(rig.url).port))
                line.request("POST", "/langgraph/runs/stream", body, line.headers)
                time.sleep(0.25)
            time.sleep(5)
            grown = rig.megabytes("VmHWM") - before
        report(f"Peak memory for {count} unread streams", f"{grown:.0f} MB", "250 MB", grown < 250)


def conversation(cluster):
    if cluster:  # It weighs SQLite's files.
        return
    for graph in ("chat", "delta_chat"):
        with serving(None, f"growing.py:{graph}") as rig:
            _converse(rig, graph)
    with serving(None, "growing.py:delta_chat") as rig:
        rig.require_approval("bench", "reply")
        _converse(rig, "delta_chat, with its node protected")


def _converse(rig, graph):
    line, ours = rig.line(), []
    for turn in range(1, 201):
        if turn % 10 == 1:
            began = rig.cpu_seconds()
        given = {"messages": [{"role": "user", "content": f"{uuid4()} " * 4}]}
        run = line.api("/runs", {"agent": "bench", "input": given, "thread_id": "long"})
        for review in line.settled(run)["reviews"]:
            line.api(f"/reviews/{review['id']}/decisions", {"type": "approve", "revision": 1})
            line.settled(run)
        if turn in (20, 200):
            cpu = (rig.cpu_seconds() - began) / 10
            ours.append(rig.stored_megabytes("sayso.sqlite3"))
            history = line.fetch("/langgraph/threads/long/history", {"limit": 1000})
            figures = (
                f"ours {ours[-1]:.1f} MB, LangGraph's "
                f"{rig.stored_megabytes('checkpoints.sqlite3'):.1f} MB, {cpu:.2f} s of CPU a turn, "
                f"history {len(history) / 1e6:.1f} MB"
            )
            report(f"{turn} turns of {graph}", figures, "Ours linear", ours[-1] < 10 * ours[0])


def rule_import(cluster):
    def cost(rig, count):
        rule = {"agent": "bench", "node": "act"}
        rules = [
            rule | {"name": f"{n} of {count}", "when": f"args.amount > {n}", "groups": [f"g{n}"]}
            for n in range(count)
        ]
        (rig.folder / "rules.yaml").write_text(json.dumps({"rules": rules}))
        began = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        rig.output("rules", "import", "rules.yaml")
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - began

    with serving(cluster) as rig:
        start, few, many = (cost(rig, count) for count in (1, 100, 1_000))
    figures = f"{many - start:.2f} s against {few - start:.2f} s"
    report("CPU to import 1,000 rules, against 100", figures, "3 s", many - start < 3)
