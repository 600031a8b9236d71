"""The bundled agents. Name one in a `langgraph.json` as `approvals.examples.NAME:graph`."""

from pathlib import Path

# A wheel has them in this folder. A checkout has them beside the package.
if not Path(__file__).with_name("refund.py").exists():
    __path__ = [str(Path(__file__).resolve().parents[2] / "agents")]
