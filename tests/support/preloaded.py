"""What a forked process starts with. Nothing here may read Django's settings, or be Sayso's."""

import gc
from importlib import import_module

for name in """
    a2wsgi apprise babel.dates babel.numbers cryptography.hazmat.primitives.serialization
    django.contrib.admin django.core.management django.db.migrations django.views.generic environ
    fido2.server filelock jsonschema langchain.agents.middleware langgraph.checkpoint.postgres
    langgraph.checkpoint.sqlite langgraph.func langgraph.prebuilt langgraph.store.postgres
    langgraph.store.sqlite procrastinate prometheus_client psycopg_pool uvicorn yaml
    tests.support.forking
""".split():  # noqa: SIM905
    import_module(name)
gc.freeze()
