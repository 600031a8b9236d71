"""The bundled agents. Name one in a `langgraph.json` as `approvals.examples.NAME:graph`."""

from approvals import paths

__path__ = [str(paths.AGENTS)]
