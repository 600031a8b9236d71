"""Python scripts in real processes, forked from one that has loaded the large libraries.

Those take two thirds of a server's start. Sayso's own code is loaded afresh in each.
"""

import atexit
import multiprocessing
import os
import runpy
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import coverage

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.support.preloaded"])


class Forked:
    """As much of `subprocess.Popen` as the tests use. `streams` are the paths of three files."""

    def __init__(self, command, streams, *, cwd, env):
        self.args = [str(each) for each in command if each != sys.executable]
        self._process = _CONTEXT.Process(target=_run, args=(self.args, streams, cwd, env))
        self._process.start()
        self.pid, self.kill = self._process.pid, self._process.kill
        self.terminate = self._process.terminate

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        with suppress(ProcessLookupError):
            os.kill(self.pid, number)


def _run(arguments, streams, cwd, env):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for number, (name, path) in enumerate(zip(("stdin", "stdout", "stderr"), streams, strict=True)):
        with Path(path).open("a" if number else "r") as file:
            os.dup2(file.fileno(), number)
        by_line = 1 if name == "stderr" or env.get("PYTHONUNBUFFERED") else -1
        setattr(sys, name, os.fdopen(number, "w" if number else "r", by_line, closefd=False))
    folders = [Path(arguments[0]).resolve().parent, *env.get("PYTHONPATH", "").split(os.pathsep)]
    sys.argv, sys.path[:0] = arguments, [str(each) for each in folders if each]
    coverage.process_startup()
    try:
        runpy.run_path(arguments[0], run_name="__main__")
    finally:
        atexit._run_exitfuncs()  # Before Python 3.12, multiprocessing skips them.
