"""What a release has stored opens in this code, and its paused runs go on."""

import json
from collections import Counter
from zipfile import ZipFile

import pytest

from tests.stored import HERE, agree
from tests.support.processes import PLAIN_GRAPHS


@pytest.mark.parametrize("release", sorted(path.stem for path in HERE.glob("*.zip")))
def test_paused_runs_go_on_and_nothing_is_asked_or_paid_again(sayso, done, release):
    with ZipFile(HERE / f"{release}.zip") as archive:
        archive.extractall(sayso.env["SAYSO_DATA_DIR"])
        left = json.loads(archive.read("left.json"))
    sayso.start("serve", "--config", PLAIN_GRAPHS)
    api = sayso.api(left["token"])
    for agent, run in left["runs"].items():
        (review,) = run["reviews"]
        assert api.review(review).items() >= review.items(), agent
        assert agree(api, review)["status"] == "succeeded", agent
    paid = Counter(each["to"] for each in left["done"] + done() if "paid" in each)
    assert paid == {"Ash": 2, "Birch": 3, "Cedar": 3}
    assert sayso.run("audit", "verify").returncode == 0
