"""The client also runs on Python 3.10, and these tests do not. So they stand in for its limits."""

import decimal
import re
from datetime import datetime
from importlib import import_module
from pkgutil import walk_packages
from types import SimpleNamespace

import pytest

import sayso_client
from sayso_client.shared import money, schema_text, validation


def test_no_pattern_is_possessive_or_atomic():
    names = [each.name for each in walk_packages(sayso_client.__path__, "sayso_client.")]
    for module in (import_module(name) for name in names if ".gateway." not in name):
        for value in vars(module).values():
            if isinstance(value, re.Pattern):
                assert not re.search("POSSESSIVE|ATOMIC", str(re._parser.parse(value.pattern)))


def test_money_is_shown_although_a_decimal_context_takes_no_keywords(monkeypatch):
    monkeypatch.setattr(money, "localcontext", lambda ctx=None: decimal.localcontext(ctx))
    assert sayso_client.show_money(10**32 + 1, "EUR") == "€1" + ",000" * 10 + ".01"


@pytest.mark.parametrize("text", ["2026-02-28T10:00:00Z", "2026-02-28T10:00:00.5+01:00"])
def test_a_time_fits_although_only_what_isoformat_writes_can_be_read(monkeypatch, text):
    def fromisoformat(given):
        if (read := datetime.fromisoformat(given)).isoformat() != given:
            raise ValueError(given)
        return read

    monkeypatch.setattr(schema_text, "datetime", SimpleNamespace(fromisoformat=fromisoformat))
    assert validation.fits(text, {"format": "date-time"})
