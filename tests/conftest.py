import asyncio
import gc
import json
import os
import re
import shutil
import socket
import sys
import threading
from contextlib import ExitStack
from functools import partial

import httpx
import hypothesis
import pytest
from django.core.wsgi import get_wsgi_application
from django.db import connection
from django.test import Client

from approvals.accounts import tokens, users
from approvals.accounts.actors import OPERATOR
from approvals.api.auth import request_counts
from approvals.hosting import database
from approvals.standalone import server
from tests.support import postgres, smtp
from tests.support.api import Api
from tests.support.audit import empty_every_table
from tests.support.hosting import Host
from tests.support.once import Once
from tests.support.openai import FakeOpenAI
from tests.support.processes import Sayso
from tests.support.stripe import FakeStripe
from tests.support.waiting import eventually

os.environ.pop("DJANGO_SETTINGS_MODULE", None)  # The commands that tests start choose their own.

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


# Locks, constraints, queries, checkpoints and the store. The rest only pass through these.
ON_BOTH_DATABASES = (
    "answers/test_at_most_once",
    "answers/test_running_again",
    "answers/test_lost_",
    "admins/test_changes.py::test_it_waits",
    "admins/test_stop",
    "policy/test_safe_defaults.py::TestDuplicates",
    "api/test_api",
    "api/test_claims",
    "api/test_posted",
    "gate/test_deploys",
    "gate/test_may_it_start",
    "gate/test_secrets",
    "notifications/test_webhooks",
    "rules/test_values",
    "rules/test_verdicts",
    "hosting/test_effects",
    "hosting/test_forks",
    "hosting/test_what_nodes_expect",
    "test_a_worker_leaves",
    "test_audit",
    "test_no_field_of_any_body",
    "test_prepared",
    "web/test_inbox",
    "web/test_socket",
)
# `make quick` leaves these out, and coverage does not follow the processes that they start.
SLOW = (
    "browser/",
    "processes/test_(?!signing_in|operating)",
    "project/test_own_project",
    "api/test_openapi",
    "hosting/test_same_as_langgraph",
    "gate/test_random_",
    "test_one_dishonest_admin",
    "test_promise",
    "test_prepared",
    "test_a_request_in_any_state_has_one",
    "test_every_page_opens_afterwards",
    "speaks_to_people.(rita|root-es)",
)
# The longest come first. Left for last, these would keep the other workers idle.
LONGEST = (
    "web/test_every_page",
    "browser/test_accessibility",
    "test_promise",
    "test_schemathesis",
    "processes/test_many_workers",
    "processes/test_transfer",
    "project/test_own_project",
    "processes/",
)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if any(part in item.nodeid for part in ON_BOTH_DATABASES):
            item.add_marker(pytest.mark.both_databases)
        if re.search("|".join(SLOW), item.nodeid):
            item.add_marker(pytest.mark.slow)
            if item.config.getoption("cov_source") and not hasattr(sys, "monitoring"):
                item.add_marker(pytest.mark.no_cover)  # Python 3.11's tracer slows every line.
    yield
    items[:] = longest_first(items, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)))


def longest_first(items, workers):
    """xdist cuts the list into one share for each worker. Begin each with some of the longest."""

    def rank(item):
        return next((n for n, part in enumerate(LONGEST) if part in item.nodeid), len(LONGEST))

    ranked = sorted(items, key=rank)
    longest = [item for item in ranked if rank(item) < len(LONGEST)]
    others, ordered = ranked[len(longest) :], []
    for number in range(workers):
        share = longest[number::workers]
        room = max((len(items) - len(ordered)) // (workers - number) - len(share), 0)
        ordered += share + others[:room]
        del others[:room]
    return ordered + others


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Measuring a process makes it a third slower. CI reaches its floor without the slow ones."""
    with pytest.MonkeyPatch.context() as patch:
        if item.get_closest_marker("slow"):
            patch.delenv("COVERAGE_PROCESS_CONFIG", raising=False)
        return (yield)


def pytest_runtest_logstart():
    """The worker looks for cycles after each error. Spare it all that earlier tests have left."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    return Once(tmp_path_factory)


@pytest.fixture(scope="session")
def migrated_data(once):
    """A data folder as `sayso migrate` leaves it. Migrating takes seconds, so tests copy this."""
    return once("sqlite", lambda folder: Sayso(folder).output("migrate")) / "data"


@pytest.fixture(scope="session")
def saved_cluster(once):
    """The same for PostgreSQL: what gives a cluster `new_database(migrated=True)`."""
    if postgres.programs() is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed.")

    def migrate(folder):
        with postgres.Cluster() as first:
            Sayso(folder, first.new_database(postgres.MIGRATED)).output("migrate")
            first.save(folder)

    return once("postgres", migrate)


@pytest.fixture(scope="session")
def cluster(saved_cluster):
    with postgres.Cluster(saved=saved_cluster) as running:
        yield running


@pytest.fixture(scope="session")
def django_db_modify_db_settings(request):
    """Django finds its test database migrated. With TEST_DATABASE=postgres it is on a cluster."""
    given = connection.settings_dict
    if connection.vendor == "postgresql":
        cluster = request.getfixturevalue("cluster")
        cluster.new_database(f"test_{given['NAME']}", migrated=True)
        given["PORT"] = cluster.port
    else:
        shutil.copy(request.getfixturevalue("migrated_data") / "sayso.sqlite3", given["NAME"])


@pytest.fixture(scope="session")
def django_db_keepdb():
    """Its folder goes anyway, and server threads may still be connected."""
    return True


@pytest.fixture
def transactional_db(django_db_setup, django_db_blocker):
    """Real commits, which the worker's thread can see."""
    with django_db_blocker.unblock():
        yield
        empty_every_table()


@pytest.fixture
def db(transactional_db):
    pass


@pytest.fixture
def host(transactional_db, settings, tmp_path, monkeypatch):
    """A real worker in this process. Call it with graphs, by name, to host them."""
    settings.SAYSO = settings.SAYSO | {"DATA_DIR": tmp_path}
    monkeypatch.setenv("SAYSO_DATA_DIR", str(tmp_path))
    # A new connection costs PostgreSQL more than a short test does, so the next worker gets these.
    monkeypatch.setattr(database, "disconnect", lambda: None)
    host = Host(tmp_path)
    yield host
    host.stop()


@pytest.fixture
def connect():
    """Gives an API client for a token. It calls Django directly, with no socket."""
    transport = httpx.WSGITransport(get_wsgi_application())
    return partial(Api, "http://testserver/", transport=transport)


@pytest.fixture
def api_as(transactional_db, connect):
    """Makes a user, or with `agent=True` an agent, and gives an API client with their token."""
    request_counts.clear()
    with ExitStack() as stack:

        def make(name, *, agent=False, **options):
            if agent:
                token = tokens.issue_agent_token(actor=OPERATOR, name=name)
            else:
                users.add_user(actor=OPERATOR, name=name, **options)
                token = tokens.issue_user_token(actor=OPERATOR, name=name)
            return stack.enter_context(connect(token))

        yield make


@pytest.fixture
def api(api_as):
    return api_as("rita")


@pytest.fixture
def bot(api_as):
    """An agent that runs elsewhere."""
    return api_as("bot", agent=True)


@pytest.fixture
def admin_api(api_as):
    return api_as("root", admin=True)


@pytest.fixture
def as_admin(admin_api, django_user_model):
    """Django's test client, as the same admin as `admin_api`."""
    client = Client()
    client.force_login(django_user_model.objects.get(username="root"))
    return client


@pytest.fixture
def signed_in(client, api, django_user_model):
    """Django's test client, as the same reviewer as `api`."""
    client.force_login(django_user_model.objects.get(username="rita"))
    return client


@pytest.fixture
def done(tmp_path, monkeypatch):
    """Gives what the graphs in tests/graphs have done to the outside world so far."""
    path = tmp_path / "effects.jsonl"
    path.touch()
    monkeypatch.setenv("EFFECTS_FILE", str(path))
    return lambda: [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture
def mail_server(monkeypatch):
    with smtp.serving() as fake:
        monkeypatch.setenv("SAYSO_SMTP_URL", fake.url)
        yield fake


@pytest.fixture
def openai(monkeypatch):
    with FakeOpenAI() as fake:
        monkeypatch.setenv("OPENAI_BASE_URL", fake.url)
        yield fake


@pytest.fixture
def stripe(monkeypatch):
    with FakeStripe() as fake:
        monkeypatch.setenv("STRIPE_API_KEY", "sk_test_loopback")
        monkeypatch.setenv("SAYSO_STRIPE_URL", fake.url)
        yield fake


@pytest.fixture
def site(transactional_db):
    """The real web server, in this process, on a free port. Gives its URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        web = server.web_server()
        thread = threading.Thread(target=asyncio.run, args=[web.serve([listener])])
        thread.start()
        eventually(lambda: web.started)
        yield server.address(listener)
        web.should_exit = True
        thread.join()


@pytest.fixture
def sayso(tmp_path):
    """The `sayso` command, in real processes, in an empty folder."""
    with Sayso(tmp_path) as command:
        yield command


@pytest.fixture
def tables(tmp_path, migrated_data):
    """Gives `sayso` its tables, by copying. Without this or `token`, it migrates from nothing."""
    shutil.copytree(migrated_data, tmp_path / "data")


@pytest.fixture(scope="session")
def _installed(once, migrated_data):
    def install(folder):
        (folder / "data").mkdir(0o700)
        shutil.copy(migrated_data / "sayso.sqlite3", folder / "data")
        (folder / "token").write_text(Sayso(folder).user("rita"))

    folder = once("installed", install)
    return folder / "data", (folder / "token").read_text()


@pytest.fixture
def token(sayso, _installed):
    """Gives `sayso` its tables and a reviewer, by copying, and gives the reviewer's token."""
    shutil.copytree(_installed[0], sayso.env["SAYSO_DATA_DIR"])
    return _installed[1]
