"""SQLite keeps deleted text until its files are rewritten."""

import sqlite3
from contextlib import closing, contextmanager

import pytest
from django.db import connection

from approvals.db import graph_tables
from tests.features.proof.test_erasure import NAME, places_holding
from tests.features.proof.test_erasure import customer as customer
from tests.support.api import ok
from tests.support.proof import command

pytestmark = pytest.mark.skipif(
    connection.vendor != "sqlite", reason="Only SQLite's files are rewritten."
)


@contextmanager
def a_busy_file(data_folder):
    def impatiently(name):
        return closing(sqlite3.connect(data_folder / name, timeout=0.1))

    def then_busy():
        with impatiently(graph_tables.CHECKPOINTS) as other:
            other.execute("BEGIN IMMEDIATE")
            compact()

    compact = graph_tables.compact
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(graph_tables, "_file", impatiently)
        patch.setattr(graph_tables, "compact", then_busy)
        yield


def test_a_file_that_cannot_be_rewritten_is_reported_and_a_second_try_finishes(
    customer, as_admin, data_folder
):
    with a_busy_file(data_folder):
        page = as_admin.post("/erase/", {"text": NAME, "erase": ""})
    assert (page.status_code, "database is locked" in page.text) == (409, True)
    assert places_holding() == set()
    command("erase", NAME, "--yes")
    assert not any(b"uenneville" in each.read_bytes() for each in data_folder.glob("*.sqlite3*"))


def test_two_admins_are_not_told_that_it_is_done(customer, as_admin, api_as, data_folder):
    second = api_as("ada", admin=True)
    url = as_admin.post("/erase/", {"text": NAME, "erase": ""})["Location"]
    with a_busy_file(data_folder):
        ok(second.send_decision({"id": url.split("/")[2], "revision": 1}, "approve"))
    page = as_admin.get(url).text
    assert ("The change was made" in page, "sayso erase TEXT --yes" in page) == (False, True)
    assert "database is locked" in page
    command("erase", NAME, "--yes")
    page = as_admin.get(url).text
    assert ("The change was made" in page, "did not finish" in page) == (True, False)
    assert "agree with the trail" in command("audit", "verify")


def test_nor_are_they_when_the_failure_left_no_trace(customer, as_admin, api_as, monkeypatch):
    def dies():
        raise MemoryError

    second = api_as("ada", admin=True)
    url = as_admin.post("/erase/", {"text": NAME, "erase": ""})["Location"]
    monkeypatch.setattr(graph_tables, "compact", dies)
    ok(second.send_decision({"id": url.split("/")[2], "revision": 1}, "approve"))
    page = as_admin.get(url).text
    assert ("The change was made" in page, "sayso erase TEXT --yes" in page) == (False, True)


def test_it_is_reported_even_if_nothing_more_can_be_written(customer, as_admin, data_folder):
    def then_read_only():
        connection.connection.execute("PRAGMA query_only = ON")
        busy()

    with a_busy_file(data_folder), pytest.MonkeyPatch.context() as patch:
        busy = graph_tables.compact
        patch.setattr(graph_tables, "compact", then_read_only)
        try:
            page = as_admin.post("/erase/", {"text": NAME, "erase": ""})
        finally:
            connection.close()  # The next connection can write again.
    assert (page.status_code, "sayso erase TEXT --yes" in page.text) == (409, True)
