"""`sayso transfer`, from real data folders into a real cluster."""

import json
import shutil
import socket
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from zipfile import ZipFile

import psycopg
import pytest

from tests.stored import HERE, PAYMENT, agree, is_as_stored
from tests.support.api import only
from tests.support.processes import PLAIN_GRAPHS
from tests.support.waiting import eventually

TYPED = f"{Path(__file__).with_name('typed.py')}:graph"


@pytest.fixture
def url(cluster):
    return cluster.new_database()


@pytest.fixture
def left(sayso):
    """Gives `sayso` the data folder of 0.1.0, and gives what was left paused in it."""
    with ZipFile(HERE / "0.1.0.zip") as archive:
        archive.extractall(sayso.env["SAYSO_DATA_DIR"])
        return json.loads(archive.read("left.json"))


def in_sqlite(sayso, name, query, *values):
    with closing(sqlite3.connect(sayso.folder / "data" / f"{name}.sqlite3")) as database, database:
        return database.execute(query, values).fetchall()


def in_postgres(url, query):
    with psycopg.connect(url) as database:
        cursor = database.execute(query)
        return cursor.fetchall() if cursor.description else None


def files(sayso):
    return {path.name: path.read_bytes() for path in (sayso.folder / "data").glob("*.sqlite3")}


def refusal(sayso, *arguments):
    finished = sayso.run(*arguments)
    assert (finished.returncode, "Traceback" in finished.stderr) == (1, False), finished.stderr
    return finished.stdout + finished.stderr


def test_the_paused_runs_of_a_release_go_on_and_nothing_is_paid_again(sayso, left, done, url):
    in_sqlite(sayso, "sayso", "CREATE TABLE mine (id)")
    before = files(sayso)
    said = sayso.output("transfer", url)
    assert all(words in said for words in ("SAYSO_DATABASE_URL", "SAYSO_SECRET_KEY", "them: mine."))
    assert (files(sayso), list(sayso.folder.glob("data/transfer*"))) == (before, [])
    assert "has moved to PostgreSQL" in refusal(sayso, "serve", "--port", "0")
    for name in files(sayso):
        (sayso.folder / "data" / name).unlink()
    sayso.env["SAYSO_DATABASE_URL"] = url
    sayso.start("serve", "--config", PLAIN_GRAPHS)
    api = sayso.api(left["token"])
    for agent, run in left["runs"].items():
        (review,) = run["reviews"]
        assert is_as_stored(api.review(review), review), agent
        assert agree(api, review)["status"] == "succeeded", agent
    paid = Counter(each["to"] for each in left["done"] + done() if "paid" in each)
    assert paid == {"Ash": 2, "Birch": 3, "Cedar": 3}
    sayso.output("audit", "verify", "--head", said.partition("its head is ")[2][:64])


def test_state_the_store_and_a_queued_run_arrive_as_they_were(sayso, token, done, url):
    sayso.configure(typed=TYPED, payment=f"{Path(PLAIN_GRAPHS).with_name('plain.py')}:payment")
    sayso.start("serve")
    api = sayso.api(token)
    on_sqlite = api.answer(only(api.start("typed", {})), "yes")["output"]["seen"]
    assert all(each in on_sqlite for each in (r"a\x00b", "nan", "1e+22", "Invoice(", "second"))
    paused = api.start("typed", {})
    sayso.kill()
    sayso.start("serve", "--no-worker")
    queued = api.submit("payment", PAYMENT)
    assert "Stop it first" in refusal(sayso, "transfer", url)
    sayso.kill()
    in_sqlite(sayso, "sayso", "UPDATE sqlite_sequence SET seq = 41 WHERE name = 'auth_user'")

    sayso.output("transfer", url)
    (times,) = in_sqlite(sayso, "store", "SELECT created_at, updated_at, expires_at FROM store")
    assert in_postgres(
        url, "SELECT created_at, updated_at, expires_at, ttl_minutes FROM store"
    ) == [(*(datetime.fromisoformat(each).replace(tzinfo=UTC) for each in times), 91)]
    sayso.env["SAYSO_DATABASE_URL"] = url
    sayso.start("serve")
    assert api.answer(only(paused), "yes")["output"]["seen"] == on_sqlite
    assert (queued["status"], api.settled(queued["id"])["status"]) == ("queued", "succeeded")
    assert [each["to"] for each in done() if "paid" in each] == ["Ash"]
    sayso.output("adduser", "sam")
    assert in_postgres(url, "SELECT id FROM auth_user WHERE username = 'sam'") == [(42,)]


def test_after_a_failure_no_server_starts_and_another_try_works(sayso, token, migrated_data, url):
    shutil.copy(migrated_data / "store.sqlite3", sayso.folder / "data")
    add = "INSERT INTO store (prefix, key, value) VALUES ('notes', 'odd', ?)"
    in_sqlite(sayso, "store", add, json.dumps({"text": "a\0b"}))
    before = files(sayso)
    said = refusal(sayso, "transfer", url)
    assert all(words in said for words in ("auth_user: 1", "'odd' in 'notes'", "run this again"))
    assert (files(sayso), in_postgres(url, "SELECT * FROM auth_user")) == (before, [])
    sayso.env["SAYSO_DATABASE_URL"] = url
    assert "has not finished" in refusal(sayso, "serve", "--port", "0")
    del sayso.env["SAYSO_DATABASE_URL"]
    assert not list(sayso.folder.glob("data/moved*"))
    in_sqlite(sayso, "store", "DELETE FROM store")

    with psycopg.connect(url) as holder:
        holder.execute("LOCK auth_user IN ACCESS SHARE MODE")
        killed = sayso.spawn("transfer", url)
        eventually(lambda: "Copying" in killed.log.read_text())
        sayso.kill(killed)

    in_postgres(url, "ALTER TABLE auth_user ALTER date_joined TYPE timestamptz(0)")
    assert "auth_user differs" in refusal(sayso, "transfer", url)
    in_postgres(url, "ALTER TABLE auth_user ALTER date_joined TYPE timestamptz")
    sayso.output("transfer", url)
    assert in_postgres(url, "SELECT username FROM auth_user") == [("rita",)]
    assert "is not empty" in refusal(sayso, "transfer", url)


def test_a_database_that_holds_anything_else_is_left_alone(sayso, token, url):
    in_postgres(url, "CREATE TABLE orders ()")
    assert "it has the table orders" in refusal(sayso, "transfer", url)
    tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
    assert in_postgres(url, tables) == [("orders",)]


def test_a_bad_url_is_refused_without_its_password(sayso, token):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{closed.getsockname()[1]}"
        for url, words in {
            f"mysql://rita:hunter2@{place}/sayso": "must look like",
            f"postgres://rita:hunter2@{place}/sayso": "cannot be reached",
            f"postgres://rita:hunter2/x@{place}/sayso": "%2F",
            "postgres://127.0.0.1:hunter2/sayso": "cannot be read",
        }.items():
            said = refusal(sayso, "transfer", url)
            assert (words in said, "hunter2" in said) == (True, False), said


def test_a_source_with_nothing_to_move_is_refused(sayso, url, migrated_data):
    assert "has no data" in refusal(sayso, "transfer", url)
    shutil.copytree(migrated_data, sayso.folder / "data", dirs_exist_ok=True)
    assert "has no data" in refusal(sayso, "transfer", url)
    sayso.env["SAYSO_DATABASE_URL"] = url
    assert "on PostgreSQL already" in refusal(sayso, "transfer", url)


def test_a_broken_audit_chain_is_not_moved(sayso, token, url):
    in_sqlite(sayso, "sayso", "DROP TRIGGER approvals_auditevent_no_update")
    in_sqlite(sayso, "sayso", "UPDATE approvals_auditevent SET actor = 'user:sam'")
    assert "event 1 was altered" in refusal(sayso, "transfer", url)
