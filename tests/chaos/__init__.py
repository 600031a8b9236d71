"""Takes runs through kills, freezes and database restarts, and judges by the provider's record."""

import json
import random
import signal
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

from tests.support.api import ok
from tests.support.loopback import Handler, LoopbackServer
from tests.support.processes import Sayso

UNDECLARED = ("asks_and_pays", "pays_next", "pays_later", "functional")
AGENTS = ("declared", "repeatable", "gated", *UNDECLARED)
FAULTS = ("unapproved effects", "duplicates", "lost decisions", "stuck runs", "deadlocks")
SECONDS_TO_FINISH = 120


class Provider(Handler):
    """Takes 50 ms on each side of paying. It deduplicates only when it is given a key."""

    def do_POST(self):
        with suppress(ConnectionError, ValueError):  # The caller may be killed at any point.
            payment = json.loads(self.body())
            with self.server.lock:
                self.server.under_way += 1
            time.sleep(0.05)
            with self.server.lock:
                if not payment["key"] or payment["key"] not in [p["key"] for p in self.server.paid]:
                    self.server.paid.append(payment)
                self.server.under_way -= 1
            time.sleep(0.05)
            self.reply(200, "{}")


@dataclass
class Report:
    runs: int
    kills: int
    payments: int
    unknowns: int
    faults: dict


class Unavailable(Exception):
    pass


def unless_unavailable(response):
    if response.status_code == 503:
        raise Unavailable


class Office:
    """Plays the callers and the reviewer. What it means to decide is fixed before it starts."""

    def __init__(self, api, provider, rng, runs):
        self.api, self.provider = api, provider
        self.plans = [
            (rng.choice(AGENTS), rng.choice(["approve", "edit", "reject"])) for _ in range(runs)
        ]
        self.run_ids, self.acknowledged, self.unknowns = [], {}, set()
        self.sent = {}
        """By run number, the amount that was approved, whether or not the answer came."""

    def work(self, up_to):
        """Go round once: start a run, decide what waits, and resolve what is unknown."""
        if (number := len(self.run_ids)) < up_to:
            body = {
                "agent": self.plans[number][0],
                "input": {"number": number, "amount": 1000 + number},
            }
            headers = {"Idempotency-Key": str(number)}
            self.run_ids.append(ok(self.api.post("/runs", json=body, headers=headers), 201)["id"])
        for review in ok(self.api.get("/reviews?status=pending"))["items"]:
            if review["run"] in self.run_ids:
                self.decide(review, self.run_ids.index(review["run"]))
        for effect in ok(self.api.get("/effects?status=unknown"))["items"]:
            self.resolve(effect, self.run_ids.index(effect["run"]))

    def decide(self, review, number):
        kind, more = self.plans[number][1], {}
        amount = 1 + number if kind == "edit" else 1000 + number
        if self.plans[number][0] in UNDECLARED and kind != "reject":
            self.sent[number] = amount
            kind, more = "respond", {"value": {"amount": amount, "memo": f"memo {number}"}}
        elif review["kind"] == "question" and self.plans[number][0] not in UNDECLARED:
            kind, more = "respond", {"value": f"memo {number}"}
        elif kind != "reject":
            self.sent[number] = amount
            more = {"args": {**review["args"], "amount": 1 + number}} if kind == "edit" else {}
        ok(self.api.send_decision(review, kind, **more))
        self.acknowledged.setdefault((number, review["kind"]), []).append(review)

    def resolve(self, effect, number):
        """Look it up at the provider, as a person would."""
        self.unknowns.add(effect["id"])
        if not self.provider.under_way:
            was_paid = any(payment["number"] == number for payment in self.provider.paid)
            body = {"outcome": "happened" if was_paid else "retry"}
            self.api.post(f"/effects/{effect['id']}/resolve", json=body)

    def unfinished(self):
        ends = ["rejected" if kind == "reject" else "succeeded" for _, kind in self.plans]
        runs = map(self.api.run, self.run_ids)
        return [run for run, end in zip(runs, ends, strict=False) if run["status"] != end]

    def faults(self, deadlocks):
        paid, counts = self.provider.paid, Counter(p["number"] for p in self.provider.paid)
        unapproved = sum(
            (p["amount"], p["memo"]) != (self.sent.get(p["number"]), f"memo {p['number']}")
            for p in paid
        )
        # A decision is lost if it had to be made again, or if its payment never came.
        asked_again = sum(len(reviews) - 1 for reviews in self.acknowledged.values())
        lost = asked_again + sum(number not in counts for number in self.sent)
        stuck = len(self.unfinished()) + len(self.plans) - len(self.run_ids)
        return dict(
            zip(FAULTS, (unapproved, len(paid) - len(counts), lost, stuck, deadlocks), strict=True)
        )


class OneServer:
    """`sayso serve` on SQLite."""

    def __init__(self, sayso, rng):
        self.sayso = sayso
        sayso.start("serve")

    def url(self):
        return self.sayso.url

    def kill(self):
        self.sayso.kill()

    def revive(self):
        self.sayso.start("serve")

    def any_worker(self):
        return self.sayso.process


class ManyServers:
    """Two web processes and three workers on PostgreSQL. Any one of them is killed."""

    def __init__(self, sayso, rng):
        self.sayso, self.rng, self.victim = sayso, rng, -1
        self.commands = [("serve", "--no-worker", "--port", "0")] * 2 + [("worker",)] * 3
        self.processes = [sayso.spawn(*command) for command in self.commands]
        self.urls = [sayso.ready(process) for process in self.processes]

    def url(self):
        return self.rng.choice(self.urls[:2])

    def kill(self):
        self.sayso.kill(self.processes[self.victim])

    def any_worker(self):
        return self.rng.choice(self.processes[2:])

    def revive(self):
        self.processes[self.victim] = self.sayso.spawn(*self.commands[self.victim])
        self.urls[self.victim] = self.sayso.ready(self.processes[self.victim])
        self.victim = self.rng.randrange(len(self.commands))


def freeze(process, seconds):
    process.send_signal(signal.SIGSTOP)
    time.sleep(seconds)
    process.send_signal(signal.SIGCONT)


def run(folder, *, runs, kills, seed, freezes=0, restarts=0, cluster=None):
    """On PostgreSQL a freeze lasts until the worker has been given up."""
    rng, database_url = random.Random(seed), cluster and cluster.new_database()
    mishaps = ["kill"] * kills + ["freeze"] * freezes + ["restart"] * restarts * bool(cluster)
    rng.shuffle(mishaps)
    with LoopbackServer(Provider) as provider, Sayso(folder, database_url) as sayso:
        sayso.forks = False  # Each process is to hash with a seed of its own.
        provider.paid, provider.under_way, provider.lock = [], 0, threading.Lock()
        sayso.env["PROVIDER_URL"] = provider.url
        sayso.configure(
            **{name: f"{Path(__file__).with_name('graphs.py')}:{name}" for name in AGENTS}
        )
        token = sayso.user("rita")
        fleet = (ManyServers if database_url else OneServer)(sayso, rng)
        office = Office(sayso.api(token, fleet.url()), provider, rng, runs)

        office.api.event_hooks["response"] = [unless_unavailable]

        def work(up_to):
            office.api.base_url = f"{fleet.url()}api/v1"
            with suppress(httpx.TransportError, Unavailable):
                office.work(up_to)

        happen = {
            "kill": fleet.kill,
            "freeze": lambda: freeze(fleet.any_worker(), 35 if cluster else 3),
            "restart": lambda: cluster.control("restart", "--mode=immediate"),
        }
        for number, mishap in enumerate(mishaps, 1):
            # Each life takes its share of the runs, and ends with the last of them in flight.
            share = runs * number // len(mishaps)
            timer = threading.Timer(rng.uniform(0, 0.4), happen[mishap])
            while len(office.run_ids) < share:
                work(share)
            timer.start()
            while timer.is_alive():
                work(share)
                time.sleep(0.01)
            if mishap == "kill":
                fleet.revive()
        deadline = time.monotonic() + SECONDS_TO_FINISH
        while time.monotonic() < deadline:
            for _ in range(20):
                work(runs)
                time.sleep(0.05)
            if not office.unfinished():
                break
        for each in office.unfinished():
            print("Stuck:", json.dumps(each), json.dumps(office.api.effects(each)))
        assert "whole" in sayso.output("audit", "verify")
        log = (cluster.folder / "log").read_text() if cluster else ""
        faults = office.faults(deadlocks=log.count("deadlock detected"))
        return Report(len(office.run_ids), kills, len(provider.paid), len(office.unknowns), faults)
