"""The features that are installed, and how the core finds what each of them adds."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

FEATURES = (
    "autonomy",
    "erasure",
    "insights",
    "protocol",
    "receipts",
    "register",
    "rule_editor",
    "slack",
    "tool_servers",
)


@cache
def offered(module: str, name: str) -> list[Any]:
    """Give the attribute `name` of this module of each feature that has both."""
    paths = (f"approvals.features.{feature}.{module}" for feature in FEATURES)
    modules = (import_module(path) for path in paths if find_spec(path))
    return [getattr(each, name) for each in modules if hasattr(each, name)]
