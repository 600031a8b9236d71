"""What a release has stored opens in this code, and its paused runs go on."""

import json
import re
import subprocess
from collections import Counter
from importlib import import_module
from pathlib import Path
from zipfile import ZipFile

import pytest

from approvals.domain import signatures
from approvals.domain.message_codes import MessageCode, worded
from approvals.features.receipts import verifying as receipts
from tests.stored import DUMP, HERE, VALIDATED_GRAPHS, agree, is_as_stored
from tests.support import schemas
from tests.support.api import ok
from tests.support.postgres import programs
from tests.support.processes import PLAIN_GRAPHS

each_release = pytest.mark.parametrize("release", sorted(path.stem for path in HERE.glob("*.zip")))


def upgrade(sayso, stored, graphs):
    with ZipFile(stored) as archive:
        archive.extractall(sayso.env["SAYSO_DATA_DIR"])
        left = json.loads(archive.read("left.json"))
    if url := sayso.env.get("SAYSO_DATABASE_URL"):
        # Older versions of psql do not know this command.
        dump = re.sub(
            r"(?m)^\\(un)?restrict .*", "", Path(sayso.env["SAYSO_DATA_DIR"], DUMP).read_text()
        )
        subprocess.run(
            [programs() / "psql", "-qv", "ON_ERROR_STOP=1", url], input=dump.encode(), check=True
        )
    sayso.start("serve", "--config", graphs)
    return sayso.api(left["token"]), left


@each_release
@pytest.mark.parametrize("folder", ["", "postgres"])
def test_paused_runs_go_on_unasked_pay_once_and_can_be_proved_and_erased(
    sayso, done, release, folder, request, migrated_data
):
    if folder:
        cluster = request.getfixturevalue("cluster")
        url = sayso.env["SAYSO_DATABASE_URL"] = cluster.new_database()
    api, left = upgrade(sayso, HERE / folder / f"{release}.zip", PLAIN_GRAPHS)
    # A new installation has run the squashed migration, and this one each of those it replaces.
    if folder:
        assert schemas.of_postgres(url) == schemas.of_postgres(cluster.new_database(migrated=True))
    else:
        assert schemas.of_sqlite(sayso.folder / "data") == schemas.of_sqlite(migrated_data)
    for agent, run in left["runs"].items():
        (review,) = run["reviews"]
        assert is_as_stored(api.review(review), review), agent
        assert agree(api, review)["status"] == "succeeded", agent
    paid = Counter(each["to"] for each in left["done"] + done() if "paid" in each)
    assert paid == {"Ash": 2, "Birch": 3, "Cedar": 3}
    assert sayso.run("audit", "verify").returncode == 0
    assert_it_gets_receipts_and_can_be_erased(sayso, api, folder)


def assert_it_gets_receipts_and_can_be_erased(sayso, api, folder):
    paths = [f"/reviews/{each['id']}/receipt" for each in ok(api.get("/reviews"))["items"]]
    earlier = [api.get(path).text for path in paths]
    assert "audit events: " in sayso.output("erase", "BIRCH", "--yes")
    assert "Redacted by the erasure" in sayso.output("audit", "verify")
    if folder:
        dump = subprocess.check_output([programs() / "pg_dump", sayso.env["SAYSO_DATABASE_URL"]])
    else:
        sayso.output("backup", "copy")
        dump = b"".join(each.read_bytes() for each in (sayso.folder / "copy").iterdir())
    held = [
        word in dump.lower() or word.title().hex().encode() in dump for word in (b"birch", b"cedar")
    ]
    assert held == [False, True]
    (sayso.folder / "key.pem").write_text(key := sayso.output("audit", "key"))
    for receipt in (*earlier, *(api.get(path).text for path in paths)):
        assert "is valid" in receipts.verify(receipt, signatures.read_public_keys(key))[0]
    (sayso.folder / "receipt.json").write_text(earlier[0])
    sayso.env = {"SAYSO_DATABASE_URL": "nonsense"}
    assert "is valid" in sayso.output("receipt", "verify", "receipt.json", "--key", "key.pem")
    assert sayso.run("receipt", "verify", "key.pem", "--key", "key.pem").returncode == 1
    assert not (sayso.folder / ".sayso").exists()


@each_release
def test_only_a_value_that_was_shown_and_would_change_is_asked_again(sayso, done, release):
    api, left = upgrade(sayso, HERE / "validated" / f"{release}.zip", VALIDATED_GRAPHS)
    ended = {agent: api.decide(run["reviews"][0]) for agent, run in left["runs"].items()}
    asked_again = {agent: run["reviews"] for agent, run in ended.items() if run["reviews"]}
    assert list(asked_again) == ["batched_validator"] * (release == "0.1.0")
    for (review,) in asked_again.values():
        assert (review["args"]["to"], api.decide(review)["status"]) == ("abc", "succeeded")
    assert sorted(each["to"] for each in done()) == ["AbC"] * 4 + ["abc"] * 2
    assert [each["key"] for each in done() if "key" in each] == ["hunter2"]


def test_the_english_of_old_notices_becomes_codes():
    coded = import_module("approvals.migrations.0004_fill_in_earlier_rows").coded
    quoting = [
        MessageCode.STARTED_BEFORE,
        MessageCode.DIFFERS,
        MessageCode.FORK_AFTER,
        MessageCode.FORKED,
    ]
    texts = [each.format(title="Pay J. {Doe}.", titles="A; B") for each in quoting]
    for text in [
        "",
        MessageCode.REOPENED,
        MessageCode.QUESTION_CHANGED,
        MessageCode.FORK,
        " ".join(texts),
        *texts,
    ]:
        assert worded(coded(text)) == text
