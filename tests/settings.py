"""Sayso's settings, pointed at a folder that goes when the tests end."""

import atexit
import gc
import os
import shutil
import tempfile

gc.set_threshold(50_000, 2, 2)  # As the command does.

for name in [
    name for name in os.environ if name.startswith(("SAYSO_", "OPENAI_", "STRIPE_", "LANGSMITH_"))
]:
    del os.environ[name]
os.environ["SAYSO_DATA_DIR"] = tempfile.mkdtemp(prefix="sayso-tests-")
atexit.register(shutil.rmtree, os.environ["SAYSO_DATA_DIR"], ignore_errors=True)

if os.environ.get("TEST_DATABASE") == "postgres":
    os.environ["SAYSO_DATABASE_URL"] = (
        "postgres://sayso@127.0.0.1/sayso"  # conftest.py adds the port.
    )

from approvals.settings import *  # noqa: E402, F403
from approvals.settings import DATABASES  # noqa: E402

# Servers that tests start get a database of their own.
if not os.environ.pop("SAYSO_DATABASE_URL", None):
    # A file, not memory, so that the worker's thread meets real locking.
    DATABASES["default"]["TEST"] = {"NAME": DATABASES["default"]["NAME"]}
    DATABASES["default"]["OPTIONS"]["init_command"] = (
        "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF"
    )
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
