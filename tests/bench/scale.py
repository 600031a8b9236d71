"""Long queues, many dashboards, many waiting runs and slow models."""

import asyncio
import json
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AsyncExitStack
from functools import partial

from websockets.asyncio.client import connect

from tests.bench.rig import Line, p50, p95, report, serving, timed
from tests.support.api import MONEY
from tests.support.loopback import Handler, LoopbackServer
from tests.support.openai import says

PAGES = {
    "Inbox": "/",
    "Filtered and sorted": "/?agent=agent3&sort=amount",
    "Searched": "/?q=payee+12",
    "Sorted by deadline": "/?sort=deadline",
    "Decided": "/decided/",
    "All, of one agent": "/?view=all&agent=agent3",
    "All, by amount": "/?view=all&sort=amount",
    "All, searched in vain": "/?view=all&q=nobody",
    "Review": "/reviews/{}/",
}


def pages(cluster):
    with serving(cluster) as small, serving(cluster) as large:
        sides = []
        for rig, count in ((small, 1_000), (large, 100_000)):
            review = rig.script("reviews", count)
            paths = [path.format(review) for path in PAGES.values()]
            sides.append((rig, rig.script("sessions", 1)[0], paths, rig.script("queries", *paths)))
        for index, name in enumerate(PAGES):
            visits = [partial(rig.browser(key).fetch, paths[index]) for rig, key, paths, _ in sides]
            rounds = [[timed(visit) for visit in visits] for _ in range(30)]
            few, many = (p50(each) for each in zip(*rounds, strict=True))
            counts = [queries[index] for *_, queries in sides]
            figures = f"{many:.0f} ms against {few:.0f} ms: {many / few:.1f} times; "
            figures += f"{counts[1]} and {counts[0]} queries"
            is_met = many <= 2 * few and counts[0] == counts[1]
            report(f"{name} page, 100,000 reviews against 1,000", figures, "at most 2", is_met)


def posting(cluster):
    """Often enough for PostgreSQL to settle on the plans that it keeps."""
    with serving(cluster) as small, serving(cluster) as large:
        agents = []
        for rig, count in ((small, 1_000), (large, 100_000)):
            rig.script("reviews", count)
            token = rig.output("token", "--agent", "agent1").strip()
            agents.append(Line(rig.url, Authorization=f"Bearer {token}"))
        payments = ({"payee": "Acme", "amount": n, "currency": "EUR"} for n in range(1, 101))
        bodies = [{"name": "pay", "args": args, "schema": MONEY} for args in payments]
        rounds = [[timed(partial(a.api, "/reviews", body)) for a in agents] for body in bodies]
        few, many = (p50(each) for each in zip(*rounds, strict=True))
        figures = f"{many:.0f} ms against {few:.0f} ms: {many / few:.1f} times"
        name = "Posting a payment, 100,000 reviews against 1,000"
        report(name, figures, "at most 2", many <= 2 * few)


def suggestions(cluster):
    with serving(cluster) as rig:
        rig.script("reviews", 112_000)
        inbox, admin = rig.browser(rig.script("sessions", 1)[0]), rig.script("admin_session")
        visits = [partial(inbox.fetch, "/"), partial(rig.browser(admin).fetch, "/suggestions/")]
        assert b"Decisions by amount" in visits[1]()
        rounds = [[timed(visit) for visit in visits] for _ in range(10)]
        plain, ours = (p50(each) for each in zip(*rounds, strict=True))
        figures = f"{ours:.0f} ms against {plain:.0f} ms: {ours / plain:.1f} times"
        name = "Suggestions over 100,000 decisions, against the inbox"
        report(name, figures, "at most 10", ours <= 10 * plain)


def dashboards(cluster):
    """Each is another person's, and has the new row once the message is in. It is the 50th."""
    with serving(cluster) as rig:
        rig.script("reviews", 490)
        sessions = rig.script("sessions", 200)
        token = rig.output("token", "--agent", "bot").strip()
        agent = Line(rig.url, Authorization=f"Bearer {token}")
        asyncio.run(_told(rig, agent, sessions[:1]))  # To warm up.
        one, all_ = (p95(asyncio.run(_told(rig, agent, sessions[:n]))) for n in (1, 200))
        figures = f"{all_:.0f} ms against {one:.0f} ms for one"
        is_met = all_ <= max(3 * one, 250)
        report("A new review on 200 dashboards, p95", figures, "3 times, or 250 ms", is_met)


async def _told(rig, agent, sessions):
    async def hear(socket):
        message = await socket.recv()
        return time.perf_counter() - began, message

    async with AsyncExitStack() as stack:
        options = {"origin": rig.url.rstrip("/"), "proxy": None}
        url, waits = f"{rig.url.replace('http', 'ws')}ws/?list", []
        sockets = [
            await stack.enter_async_context(
                connect(url, additional_headers={"Cookie": f"sayso_session={key}"}, **options)
            )
            for key in sessions
        ]
        for _ in range(20):
            await asyncio.sleep(0.5)
            began = time.perf_counter()
            posting = asyncio.to_thread(agent.api, "/reviews", {"name": "pay", "args": {"n": 1}})
            review, *heard = await asyncio.gather(posting, *map(hear, sockets))
            assert all(review["id"] in json.loads(text)["parts"]["queue"] for _, text in heard)
            waits += [seconds for seconds, _ in heard]
            await asyncio.sleep(0.5)
            await asyncio.to_thread(agent.api, f"/reviews/{review['id']}/withdraw", {"": ""})
            await asyncio.gather(*map(hear, sockets))
    return waits


def memory(cluster):
    def start(count):
        line = rig.line()
        for _ in range(count):
            run = line.api("/runs", {"agent": "bench", "input": {"amount": 5}})
            assert line.settled(run)["status"] == "waiting"

    with serving(cluster) as rig, ThreadPoolExecutor(10) as pool:
        start(10)
        few = rig.megabytes()
        list(pool.map(start, [999] * 10))
        many = rig.megabytes()
    figures = f"{many:.0f} MB against {few:.0f} MB: {many / few:.2f} times"
    report(
        "Memory, 10,000 waiting runs against 10",
        figures,
        "1.25, and 250 MB",
        many <= min(1.25 * few, 250),
    )


class SlowModel(Handler):
    def do_POST(self):
        self.body()
        time.sleep(1)
        self.reply(200, json.dumps({"choices": [{"index": 0, **says("Done.")}]}))


def slow_models(cluster):
    def run(_):
        line = rig.line()
        started = line.api("/runs", {"agent": "bench", "input": {"messages": "Think."}})
        assert line.settled(started)["status"] == "succeeded"

    with (
        LoopbackServer(SlowModel) as model,
        serving(cluster, "thinker.py:graph", OPENAI_BASE_URL=model.url) as rig,
        ThreadPoolExecutor(100) as pool,
    ):
        inbox, waits = rig.browser(rig.script("sessions", 1)[0]), []
        run(0), inbox.fetch("/")
        began, runs = time.perf_counter(), [pool.submit(run, n) for n in range(100)]
        while wait(runs, timeout=0.1).not_done:
            waits.append(timed(lambda: inbox.fetch("/")))
        took = time.perf_counter() - began
        for each in runs:
            each.result()
    figures = (
        f"{took:.1f} s; inbox meanwhile p50 {p50(waits):.0f} ms, slowest {1000 * max(waits):.0f} ms"
    )
    report("100 runs that each wait 1 s on a model", figures, "under 5 s", took < 5)
