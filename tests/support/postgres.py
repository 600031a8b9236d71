"""A throwaway PostgreSQL cluster, on a free loopback port."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import AbstractContextManager
from itertools import count
from pathlib import Path

import psycopg

MIGRATED = "migrated"
"""The database that has Sayso's tables, in the tests' clusters. It is only ever copied."""


def programs():
    """Give the folder that holds `initdb`, or None. Debian keeps it off the PATH."""
    found = [
        shutil.which("initdb"),
        *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))[::-1],
    ]
    return next((Path(each).resolve().parent for each in found if each), None)


class Cluster(AbstractContextManager):
    def __init__(self, *, durable=False, saved=None):
        """It starts with no database, or with those that `save` has put in the folder `saved`."""
        self.folder = Path(tempfile.mkdtemp(prefix="sayso-postgres-"))
        # PostgreSQL refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        if saved:
            shutil.copytree(saved / "cluster", self.folder / "data")
        if self.user:
            for path in (self.folder, *self.folder.rglob("*")):
                shutil.chown(path, self.user)
        if not saved:
            options = ("--no-sync", "--auth=trust", "--username=sayso", "--locale=C.UTF-8")
            self._run("initdb", "-EUTF8", *options)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        with (self.folder / "data" / "postgresql.conf").open("a") as conf:
            conf.write(f"port = {self.port}\nlisten_addresses = '127.0.0.1'\n")
            conf.write("max_connections = 200\n")  # For the five processes of the chaos script.
            conf.write(f"unix_socket_directories = ''\nfsync = {'on' if durable else 'off'}\n")
        self._numbers = count()
        self.control("start")

    def url(self, name):
        return f"postgres://sayso@127.0.0.1:{self.port}/{name}"

    def new_database(self, name=None, *, migrated=False):
        name = name or f"sayso_{next(self._numbers)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as line:
            line.execute(f"CREATE DATABASE {name}" + f" TEMPLATE {MIGRATED}" * migrated)
        return self.url(name)

    def save(self, folder):
        self.control("stop")
        shutil.copytree(self.folder / "data", folder / "cluster")
        self.control("start")

    def control(self, *action):
        self._run("pg_ctl", "--wait", "--log", self.folder / "log", *action)

    def __exit__(self, *error):
        self.control("stop", "--mode=immediate")
        shutil.rmtree(self.folder, ignore_errors=True)

    def _run(self, program, *arguments):
        command = [programs() / program, "-D", self.folder / "data", *arguments]
        subprocess.run(
            command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL
        )
