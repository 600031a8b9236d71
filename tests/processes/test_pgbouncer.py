import os
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress

import psycopg
import pytest

from tests.support.api import only
from tests.support.graphs import PAYMENT
from tests.support.processes import PLAIN_GRAPHS, Sayso
from tests.support.waiting import eventually

CONFIG = """
[databases]
* = host=127.0.0.1 port={server} user=sayso
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = {mode}
default_pool_size = 50
"""


@contextmanager
def pooled(cluster, mode):
    if not (program := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PgBouncer is not installed.")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    config = cluster.folder / f"{mode}.ini"
    config.write_text(CONFIG.format(server=cluster.port, port=port, mode=mode))
    url = cluster.new_database().replace(f":{cluster.port}/", f":{port}/")

    def is_up():
        with suppress(psycopg.OperationalError), psycopg.connect(url):
            return True

    with subprocess.Popen([program, "-q", config], user=cluster.user) as bouncer:
        try:
            eventually(is_up)
            yield url
        finally:
            bouncer.kill()


def test_session_mode_works_with_sayso_s_timeouts(cluster, tmp_path, done):
    with pooled(cluster, "session") as url, Sayso(tmp_path, url) as sayso:
        token = sayso.user("rita")
        sayso.start("serve", "--config", PLAIN_GRAPHS)
        api = sayso.api(token)
        assert api.decide(only(api.start("breakpoint_payment", PAYMENT)))["status"] == "succeeded"
        asking = """
from django.db import connection
print(connection.cursor().execute("SHOW idle_in_transaction_session_timeout").fetchone()[0])
"""
        assert sayso.output("shell", "-v0", "-c", asking).strip() == "15s"


def test_transaction_mode_is_refused_by_name(cluster, tmp_path):
    with pooled(cluster, "transaction") as url, Sayso(tmp_path, url) as sayso:
        refused = sayso.run("worker")
        assert (refused.returncode, "transaction mode" in refused.stderr) == (1, True)
