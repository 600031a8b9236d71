"""Sayso's settings, pointed at a folder that goes when the tests end."""

import atexit
import os
import shutil
import tempfile

for name in [
    name for name in os.environ if name.startswith(("SAYSO_", "OPENAI_", "STRIPE_", "LANGSMITH_"))
]:
    del os.environ[name]
os.environ["SAYSO_DATA_DIR"] = tempfile.mkdtemp(prefix="sayso-tests-")
atexit.register(shutil.rmtree, os.environ["SAYSO_DATA_DIR"], ignore_errors=True)

from approvals.settings import *  # noqa: E402, F403
from approvals.settings import DATABASES  # noqa: E402

# A file, not memory, so that the worker's thread meets real locking.
DATABASES["default"]["TEST"] = {"NAME": DATABASES["default"]["NAME"]}
DATABASES["default"]["OPTIONS"]["init_command"] = "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
