"""Servers and workers in processes of their own, on one PostgreSQL."""

import signal
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import httpx
import psycopg
import pytest

from tests import chaos
from tests.support import postgres
from tests.support.api import only
from tests.support.processes import Sayso
from tests.support.waiting import eventually

SLOW = Path(__file__).with_name("slow.py")


@pytest.fixture
def own_cluster(saved_cluster):
    """One that no other test is using, so that it can be restarted."""
    with postgres.Cluster(saved=saved_cluster) as running:
        yield running


class Company:
    def __init__(self, sayso):
        self.sayso = sayso
        sayso.configure(held=f"{SLOW}:held", hogging=f"{SLOW}:hogging")
        (sayso.folder / "rules.yaml").write_text(
            "rules: [{agent: held, node: pay, when: has(args.hold), then: allow}]"
        )
        # All at once. On an empty database, each finds the tables missing.
        self.web = sayso.spawn("serve", "--no-worker", "--port", "0")
        self.workers = {each.pid: each for each in (sayso.spawn("worker"), sayso.spawn("worker"))}
        token = sayso.output("token", "--agent", "bot").strip()
        sayso.output("rules", "import", "rules.yaml")
        self.url = sayso.ready(self.web)
        for worker in self.workers.values():
            sayso.ready(worker)
        self.api = sayso.api(token, self.url)
        self.hold = sayso.folder / "hold"

    def start_held(self, done):
        """Start a run that stays in its first step, and give it with the worker that has it."""
        self.hold.touch()
        before, run = len(done()), self.api.submit("held", {"hold": str(self.hold)})
        return run, self.workers[eventually(lambda: done()[before:])[0]["thinking"]]


@pytest.fixture
def company(tmp_path, own_cluster, done, request):
    is_migrated = getattr(request, "param", "") != "from nothing"
    with Sayso(tmp_path, own_cluster.new_database(migrated=is_migrated)) as sayso:
        yield Company(sayso)


def payers(done):
    return [line["paid"] for line in done() if "paid" in line]


@pytest.mark.parametrize("company", ["from nothing"], indirect=True)
def test_workers_share_the_runs_survive_a_restart_and_take_over(company, own_cluster, done):
    api = company.api
    company.hold.touch()
    runs = [api.submit("held", {"hold": str(company.hold)}) for _ in range(12)]
    eventually(lambda: len(done()) >= 12)
    with ThreadPoolExecutor() as pool:
        # The hint must cross processes: without one, the poll would look again only after 20 s.
        poll = pool.submit(lambda: api.get(f"/runs/{runs[0]['id']}?wait=19", timeout=60))
        company.hold.unlink()
        assert poll.result().json()["status"] == "succeeded"
    assert {api.settled(run["id"])["status"] for run in runs} == {"succeeded"}
    assert (len(done()), len(payers(done))) == (24, 12)

    run, _ = company.start_held(done)
    own_cluster.control("stop", "--mode=immediate")
    assert api.get("/agents").status_code == 503
    assert httpx.get(f"{company.url}readyz", trust_env=False).status_code == 503
    company.hold.unlink()
    own_cluster.control("start")
    assert (api.settled(run["id"])["status"], len(payers(done))) == ("succeeded", 13)

    run, worker = company.start_held(done)
    company.sayso.kill(worker)
    company.hold.unlink()
    (survivor,) = company.workers.keys() - {worker.pid}
    assert api.settled(run["id"])["output"]["log"] == [survivor]
    assert (len(payers(done)), only(api.start("held", {}))["name"]) == (14, "pay")
    assert httpx.get(f"{company.url}readyz", trust_env=False).status_code == 200
    assert "whole" in company.sayso.output("audit", "verify")


def test_workers_that_all_lose_their_locks_do_not_take_each_other_for_dead(company, done):
    locks = "SELECT pid FROM pg_stat_activity WHERE application_name = 'sayso-worker'"
    is_settled = "SELECT pg_postmaster_start_time() < now() - interval '10s'"
    runs = [company.start_held(done)[0] for _ in range(4)]
    with psycopg.connect(company.sayso.env["SAYSO_DATABASE_URL"], autocommit=True) as line:
        eventually(lambda: line.execute(is_settled).fetchone()[0])
        lost = set(line.execute(locks))
        line.execute(f"SELECT pg_terminate_backend(pid) FROM ({locks}) held")
        eventually(lambda: len(set(line.execute(locks)) - lost) == 2)
    company.hold.unlink()
    assert {company.api.settled(run["id"])["status"] for run in runs} == {"succeeded"}
    assert (len(done()), len(payers(done))) == (8, 4)


def test_a_frozen_worker_that_wakes_writes_nothing_and_pays_nothing(company, done):
    run, frozen = company.start_held(done)
    frozen.send_signal(signal.SIGSTOP)
    company.hold.unlink()
    eventually(lambda: payers(done))
    finished = company.api.settled(run["id"])
    (other,) = company.workers.keys() - {frozen.pid}
    assert (finished["output"]["log"], payers(done)) == ([other], [other])

    def written():
        with psycopg.connect(company.sayso.env["SAYSO_DATABASE_URL"]) as line:
            query = "SELECT count(*) FROM {} WHERE thread_id = %s"
            tables = ("checkpoints", "checkpoint_writes")
            return [line.execute(query.format(t), [run["thread_id"]]).fetchone() for t in tables]

    before, history = written(), company.api.history(run)
    company.sayso.kill(company.workers[other])
    frozen.send_signal(signal.SIGCONT)
    # It is the only worker now, so once it has done another run it has dealt with its old one.
    assert company.api.start("held", {"hold": "-"})["output"]["log"] == [frozen.pid]
    assert (written(), company.api.history(run)) == (before, history)
    assert (company.api.run(run["id"]), payers(done)) == (finished, [other, frozen.pid])


def test_a_node_that_holds_the_interpreter_lock_finishes_where_it_began(company, done):
    run = company.api.submit("hogging", {})
    eventually(lambda: company.api.run(run["id"])["status"] == "succeeded")
    assert len(done()) == 1


def test_a_short_run_of_the_chaos_script_finds_nothing(tmp_path, own_cluster):
    own_cluster.new_database = partial(own_cluster.new_database, migrated=True)
    report = chaos.run(tmp_path, runs=15, kills=3, seed=2, restarts=1, cluster=own_cluster)
    assert (set(report.faults.values()), report.payments > 0) == ({0}, True)
