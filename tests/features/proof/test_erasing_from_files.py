"""SQLite keeps deleted text until its files are rewritten."""

import sqlite3
from contextlib import closing

import pytest
from django.db import connection

from approvals.db import graph_tables
from tests.features.proof.test_erasure import NAME, places_holding
from tests.features.proof.test_erasure import customer as customer
from tests.support.proof import command


@pytest.mark.skipif(connection.vendor != "sqlite", reason="Only SQLite's files are rewritten.")
def test_a_file_that_cannot_be_rewritten_is_reported_and_a_second_try_finishes(
    customer, as_admin, data_folder, monkeypatch
):
    def impatiently(name):
        return closing(sqlite3.connect(data_folder / name, timeout=0.1))

    def then_busy():
        with impatiently(graph_tables.CHECKPOINTS) as other:
            other.execute("BEGIN IMMEDIATE")
            compact()

    compact = graph_tables.compact
    with monkeypatch.context() as patch:
        patch.setattr(graph_tables, "_file", impatiently)
        patch.setattr(graph_tables, "compact", then_busy)
        page = as_admin.post("/erase/", {"text": NAME, "erase": ""})
    assert (page.status_code, "database is locked" in page.text) == (409, True)
    assert places_holding() == set()
    command("erase", NAME, "--yes")
    assert not any(b"uenneville" in each.read_bytes() for each in data_folder.glob("*.sqlite3*"))
