"""The server's CPU time for approvals among many waiting `Send`s. It needs Linux's /proc."""

import os
import re
import time
from pathlib import Path
from statistics import median

import httpx
from langgraph.types import Command

from tests.bench import graphs
from tests.bench.cycles import floor
from tests.bench.rig import report, serving
from tests.support.processes import PASSWORD


def cpu_of(rig, action):
    """Looks at the run through a filter, since its own answer would list all of its reviews."""

    def used():
        fields = Path(f"/proc/{rig.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    line, before = rig.line(), used()
    action()
    while any(line.api(f"/runs?status={each}")["items"] for each in ("queued", "running")):
        time.sleep(0.3)
    return used() - before


def waiting(rig, agent, size):
    line = rig.line()
    run = line.api("/runs", {"agent": agent, "input": {"size": size}})
    while (run := line.settled(run))["status"] != "waiting":
        pass
    return run


def one_among_many(cluster):
    with serving(cluster) as rig, floor(cluster, rig.folder, graphs.asking) as graph:
        run, line = waiting(rig, "asking", 300), rig.line()

        def answer(review):
            body = {"type": "respond", "revision": 1, "value": True}
            line.api(f"/reviews/{review['id']}/decisions", body)
            time.sleep(1)

        ours = median(cpu_of(rig, lambda r=each: answer(r)) for each in run["reviews"][:7])
        options = {"config": {"configurable": {"thread_id": "1"}}, "durability": "sync"}

        def resume(pause):
            began = time.process_time()
            graph.invoke(Command(resume={pause.id: True}), **options)
            return time.process_time() - began

        theirs = median(map(resume, graph.invoke({"size": 300}, **options)["__interrupt__"][:7]))
        figures = f"{1000 * ours:.0f} ms against {1000 * theirs:.0f} ms: {ours / theirs:.1f} times"
        report("CPU for one approval among 300", figures, "at most 1", ours <= theirs)


def in_bulk(cluster):
    with serving(cluster) as rig, httpx.Client(base_url=rig.url, trust_env=False) as browser:
        rig.require_approval("plain")

        def post(path, **form):
            token = re.search(
                r'csrfmiddlewaretoken" value="(\w+)', browser.get(path, follow_redirects=True).text
            )
            return browser.post(path, data={"csrfmiddlewaretoken": token[1], **form}, timeout=300)

        post("accounts/login/", login="rita", password=PASSWORD)

        def approve(size):
            run = waiting(rig, "plain", size)
            selected = [f"{review['id']}:1" for review in run["reviews"]]
            cpu = cpu_of(rig, lambda: post("bulk/", type="approve", confirmed=1, selected=selected))
            assert rig.line().settled(run)["status"] == "succeeded"
            return cpu

        few, many = median(map(approve, [20] * 5)), median(map(approve, [200] * 3))
        figures = f"{many:.2f} s against {few:.2f} s: {many / few:.1f} times"
        report("CPU to approve 200 in bulk, against 20", figures, "at most 12", many <= 12 * few)
