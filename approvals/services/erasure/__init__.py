"""Forgetting a customer: `find` lists what holds a text, and `erase` takes it out."""

from approvals.services.erasure.redacting import erase
from approvals.services.erasure.searching import Findings, find

__all__ = ["Findings", "erase", "find"]
