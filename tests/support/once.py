"""What is slow to make is made once in a run of pytest, whichever of its workers asks first."""

import os
import shutil

from filelock import FileLock


class Once:
    def __init__(self, tmp_path_factory):
        own = tmp_path_factory.getbasetemp()
        # pytest gives each run an empty folder, and xdist gives each worker one inside it.
        self.folder = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own

    def __call__(self, name, fill):
        """Give the folder that `fill` has filled. Copy from it, and never change it."""
        folder, done = self.folder / name, self.folder / f"{name}.done"
        with FileLock(self.folder / f"{name}.lock"):
            if not done.exists():
                shutil.rmtree(folder, ignore_errors=True)  # What a failure has left.
                folder.mkdir()
                fill(folder)
                done.touch()
        return folder
