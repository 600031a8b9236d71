"""Start, see the review, decide, see the run finish: through Sayso, and on LangGraph alone."""

import os
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from statistics import median
from uuid import uuid4

from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from tests.bench.graphs import three
from tests.bench.rig import p50, report, serving, timed


@contextmanager
def floor(cluster, folder, builder=three):
    """The same checkpointer as Sayso's, with the same durability and one connection."""
    if cluster:
        with PostgresSaver.from_conn_string(cluster.new_database()) as saver:
            saver.setup()
            yield builder.compile(saver)
    else:
        with closing(sqlite3.connect(folder / "floor.sqlite3", check_same_thread=False)) as file:
            file.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL")
            yield builder.compile(SqliteSaver(file))


def alone(graph):
    def cycle():
        options = {"config": {"configurable": {"thread_id": str(uuid4())}}, "durability": "sync"}
        (pause,) = graph.invoke({"amount": 5}, **options)["__interrupt__"]
        return timed(lambda: graph.invoke(Command(resume={pause.id: True}), **options)["done"])

    return cycle


def through(line):
    def cycle():
        run = line.settled(line.api("/runs", {"agent": "bench", "input": {"amount": 5}}))

        def resume():
            answer = {"type": "respond", "revision": 1, "value": True}
            line.api(f"/reviews/{run['reviews'][0]['id']}/decisions", answer)
            assert line.settled(run)["output"]["done"]

        return timed(resume)

    return cycle


def load(make_cycle, clients, seconds):
    """Give cycles per second, and the median time that resuming took."""

    def client(_):
        cycle, resumes = make_cycle(), []
        while time.perf_counter() < began + seconds:
            resumes.append(cycle())
        return resumes

    began = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        resumes = [each for some in pool.map(client, range(clients)) for each in some]
    return len(resumes) / (time.perf_counter() - began), p50(resumes)


def one_core(cluster):
    """As `taskset -c 0 sayso serve`. Its threads then hand over without waking another core."""
    with serving(cluster) as rig:

        def rate(cores):
            for thread in Path(f"/proc/{rig.process.pid}/task").iterdir():
                with suppress(ProcessLookupError):
                    os.sched_setaffinity(int(thread.name), cores)
            return load(lambda: through(rig.line()), 16, 4)[0]

        rate(every := os.sched_getaffinity(0))
        rounds = [[rate(cores) for cores in ({min(every)}, every)] for _ in range(7)]
        held, free = map(median, zip(*rounds, strict=True))
        figures = f"{held:.1f} against {free:.1f}: {held / free:.2f} times"
        report("Cycles per second, with the server held to one core", figures, "none", True)


def measure(cluster):
    with serving(cluster) as rig, floor(cluster, rig.folder) as graph:
        sides = (lambda: through(rig.line()), lambda: alone(graph))
        for side in sides:
            for _ in range(20):
                side()()

        def compare(clients, figure, *, turns, seconds):
            # Taken in turns, so that a busy spell on the machine falls on both.
            rounds = [
                [load(side, clients, seconds)[figure] for side in sides] for _ in range(turns)
            ]
            return [median(each) for each in zip(*rounds, strict=True)]

        (ours, theirs), least = compare(16, 0, turns=7, seconds=5), 0.25 if cluster else 0.27
        figures = f"{ours:.1f} against {theirs:.1f}: {ours / theirs:.2f} of the floor"
        report(
            "Cycles per second, 16 clients", figures, f"at least {least}", ours >= least * theirs
        )
        (ours, theirs), most = compare(1, 1, turns=21, seconds=1), 6 if cluster else 7
        figures = f"{ours:.1f} ms against {theirs:.1f} ms: {ours / theirs:.1f} times"
        report("Decision to finished run, p50", figures, f"at most {most}", ours <= most * theirs)
