"""Cycles with PostgreSQL further away."""

import threading
from statistics import median

from tests.bench.cycles import load, through
from tests.bench.proxy import Proxy
from tests.bench.rig import p50, report, serving, timed


def throughput(cluster):
    if cluster is None:
        return
    with Proxy(cluster) as proxy, serving(proxy) as rig:

        def rate(milliseconds):
            proxy.round_trip = milliseconds / 1000
            return load(lambda: through(rig.line()), 16, 6)[0]

        rate(0)
        proxy.statements = []
        cycle, count = through(rig.line()), 100
        for _ in range(count):
            cycle()
        each, proxy.statements = len(proxy.statements) / count, None
        report("Statements in a cycle", f"{each:.0f}", "at most 80", each <= 80)
        rounds = [[rate(delay) for delay in (0, 2, 10)] for _ in range(3)]
        near, *far = map(median, zip(*rounds, strict=True))
        for delay, ours, least in zip((2, 10), far, (0.7, 0.4), strict=True):
            figures = f"{ours:.1f} against {near:.1f}: {ours / near:.2f}"
            measure = f"Cycles per second, {delay} ms away"
            report(measure, figures, f"at least {least}", ours >= least * near)


def beside_a_fan_out(cluster):
    if cluster is None:
        return
    with Proxy(cluster) as proxy, serving(proxy) as rig:
        rig.require_approval("plain")
        cycle, other, stopping = through(rig.line()), rig.line(), threading.Event()
        cycle()
        proxy.round_trip = 0.02
        alone = p50([timed(cycle) for _ in range(5)])

        def fan_out():
            while not stopping.is_set():
                other.settled(other.api("/runs", {"agent": "plain", "input": {"size": 50}}))

        (fanning := threading.Thread(target=fan_out)).start()
        beside = p50([timed(cycle) for _ in range(7)])
        stopping.set()
        proxy.round_trip = 0
        fanning.join()
        figures = f"{beside:.0f} ms against {alone:.0f} ms: {beside / alone:.2f} times"
        measure = "A cycle beside a 50-way fan-out, 20 ms away"
        report(measure, figures, "at most 1.5", beside <= 1.5 * alone)
