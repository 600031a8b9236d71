"""How the servers and the workers start."""

import pytest

from tests.support import postgres
from tests.support.processes import PLAIN_GRAPHS, Sayso
from tests.support.waiting import eventually


@pytest.mark.parametrize("command", ["worker", "serve --port 0"])
def test_it_waits_for_postgresql(saved_cluster, tmp_path, command):
    with (
        postgres.Cluster(saved=saved_cluster) as own,
        Sayso(tmp_path, own.new_database(migrated=True)) as sayso,
    ):
        own.control("stop")
        try:
            process = sayso.spawn(*command.split(), "--config", PLAIN_GRAPHS)
            assert "Waiting" in eventually(process.log.read_text)
        finally:
            own.control("start")
        sayso.ready(process)


def test_a_database_that_does_not_exist_is_not_waited_for(cluster, tmp_path):
    refusal = Sayso(tmp_path, cluster.url("mistyped")).run("worker").stderr
    assert ('"mistyped" does not exist' in refusal, "Waiting" in refusal) == (True, False)


@pytest.mark.parametrize("name", ["WEBHOOK_NETWORKS", "NOTICE_SECONDS", "LOG_FORMAT"])
def test_the_demo_reads_the_settings_that_lead_to_nothing_real(sayso, name):
    sayso.env[f"SAYSO_{name}"] = "mistyped"
    assert f"SAYSO_{name} must" in sayso.run("demo", "--help").stderr
