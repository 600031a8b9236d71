from pathlib import Path

import pytest

from tests.support.processes import Sayso
from tests.support.waiting import eventually

SLOW = Path(__file__).with_name("slow.py")


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_run_that_kills_its_process_fails_alone(tmp_path, request, done, database):
    if database == "postgres":
        url = request.getfixturevalue("cluster").new_database(migrated=True)
    else:
        url = None
        request.getfixturevalue("tables")
    with Sayso(tmp_path, url) as sayso:
        sayso.configure(held=f"{SLOW}:held", fatal=f"{SLOW}:fatal")
        token, hold = sayso.user("rita"), tmp_path / "hold"
        sayso.start("serve")
        api = sayso.api(token)
        hold.touch()
        innocent = [api.submit("held", {"hold": str(hold)}) for _ in range(3)]
        eventually(lambda: len(done()) == 3)
        fatal = api.submit("fatal", {})
        assert sayso.process.wait(60) == 3
        hold.unlink()
        for _ in range(2):
            assert sayso.spawn("serve", "--port", "0").wait(120) == 3
        sayso.env["SURVIVE"] = "1"
        sayso.start("serve")
        failed = api.settled(fatal["id"])
        assert (failed["status"], "3 times" in failed["error"]) == ("failed", True)
        eventually(lambda: fatal["id"] in sayso.log.read_text())
        assert [api.settled(run["id"])["status"] for run in innocent] == ["waiting"] * 3
        assert sum("dying" in each for each in done()) == 3
        assert api.retry(failed)["status"] == "succeeded"
