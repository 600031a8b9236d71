"""Watching someone's own project, and moving it to PostgreSQL."""

import httpx
import psycopg

from tests.project.test_own_project import token_of
from tests.support import postgres
from tests.support.api import only
from tests.support.waiting import eventually

REMEMBERING = """
from langgraph.config import get_store
from langgraph.types import interrupt

def remember(complaint):
    get_store().put(("notes",), "last", {"customer": complaint["customer"] + " was here"})

def recall(complaint):
    interrupt("Go on?")
    return {"customer": get_store().get(("notes",), "last").value["customer"]}

graph = StateGraph(Complaint).add_sequence([remember, recall]).add_edge(START, "remember").compile()
"""


def use(project, url, **options):
    project.add(
        "mysite/settings.py",
        f"""
        import environ
        DATABASES = {{"default": environ.Env.db_url_config({url!r}) | {{"OPTIONS": {options!r}}}}}
        """,
    )


def test_the_probes_answer_without_signing_in(project):
    project.add(
        "mysite/settings.py",
        """
        MIDDLEWARE += ["django.contrib.auth.middleware.LoginRequiredMiddleware"]
        SAYSO["METRICS_TOKEN"] = "m"
        """,
    )
    project.serve("wsgi")
    with httpx.Client(base_url=project.url, trust_env=False) as probe:
        statuses = [probe.get(path).status_code for path in ("healthz", "readyz", "metrics")]
        assert statuses == [200, 503, 401]
        project.work()
        assert probe.get("readyz").status_code == 200
        assert "sayso_workers 1" in probe.get("metrics", headers={"Authorization": "Bearer m"}).text
    assert project.run_unread("sayso", "rules", "export") == (141, "")


def test_a_paused_run_and_the_store_move_to_postgresql(project, cluster):
    project.add("shop/agent.py", REMEMBERING)
    project.output("sayso", "adduser", "cy@example.com")
    worker = project.work()
    project.serve("wsgi")
    token = project.output("sayso", "token", "--user", "cy@example.com").strip()
    review = only(project.api(token).start("amends", {"customer": "Ada"}))
    project.kill(), project.kill(worker)
    assert "Point DATABASES at PostgreSQL" in project.run("sayso", "transfer").stderr
    left_out = ["-e", "auth.permission", "-e", "contenttypes", "-e", "approvals.heartbeat"]
    project.output("dumpdata", "--natural-foreign", *left_out, "-o", "all.json")
    on_sqlite = (project.folder / "mysite/settings.py").read_text()

    use(project, cluster.new_database())
    project.output("migrate")
    project.output("loaddata", "all.json")
    assert "copied and checked" in project.output("sayso", "transfer")
    assert "not empty" in project.run("sayso", "transfer").stderr
    project.work()
    project.serve("wsgi")
    assert project.api(token).answer(review, "Yes")["output"]["customer"] == "Ada was here"
    assert "whole" in project.output("sayso", "audit", "verify")

    (project.folder / "mysite/settings.py").write_text(on_sqlite)
    assert "has moved to PostgreSQL" in project.run("sayso", "worker").stderr


def test_a_worker_waits_for_postgresql_and_works_under_the_assumed_role(project, saved_cluster):
    with postgres.Cluster(saved=saved_cluster) as own:
        with psycopg.connect(own.url("postgres"), autocommit=True) as line:
            line.execute('CREATE ROLE "the owner"')
            line.execute('CREATE ROLE visitor LOGIN NOINHERIT IN ROLE "the owner"')
            line.execute('CREATE DATABASE shop OWNER "the owner"')
        use(project, own.url("shop").replace("sayso@", "visitor@"), assume_role="the owner")
        project.add("shop/agent.py", REMEMBERING)
        project.output("migrate")
        project.output("sayso", "adduser", "ada@example.com")
        own.control("stop")
        try:
            worker = project.spawn("sayso", "worker")
            assert "Waiting" in eventually(worker.log.read_text)
        finally:
            own.control("start")
        project.ready(worker)
        project.serve("wsgi")
        api = token_of(project, "--user", "ada@example.com")
        run = api.answer(only(api.start("amends", {"customer": "Ada"})), "Yes")
        assert run["output"]["customer"] == "Ada was here"
