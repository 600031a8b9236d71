"""A download holds a thread for as long as it lasts."""

import itertools
import threading
from contextlib import ExitStack

import httpx
import pytest

from approvals.standalone import asgi
from approvals.web.views import audit


@pytest.fixture
def ended(monkeypatch):
    """Make the export endless. The event is set when the server stops reading it."""

    def rows(*_):
        try:
            yield from itertools.repeat(["x" * 1_000])
        finally:
            stopped.set()

    stopped = threading.Event()
    monkeypatch.setattr(audit, "_rows", rows)
    monkeypatch.setattr(asgi, "_STALLED_SECONDS", 600)  # Or waiting alone would pass a test.
    return stopped


@pytest.fixture
def admin(site, as_admin):
    cookies = {name: morsel.value for name, morsel in as_admin.cookies.items()}
    with httpx.Client(base_url=site, cookies=cookies, trust_env=False, timeout=120) as client:
        yield client


def test_unread_downloads_keep_no_page_waiting(admin, ended):
    with ExitStack() as stack:
        for _ in range(4):
            stack.enter_context(admin.stream("GET", "audit/export.csv"))
        for _ in range(4):
            with pytest.raises(httpx.ReadTimeout):
                stack.enter_context(admin.stream("GET", "audit/export.csv", timeout=0.1))
        assert admin.get("").status_code == 200


def test_hanging_up_ends_a_download(admin, ended):
    with admin.stream("GET", "audit/export.csv") as download:
        next(download.iter_bytes(100))  # Any sooner, and there may be no rows to stop reading.
    assert ended.wait(120)


def test_a_stalled_download_is_cut_off_and_does_not_look_whole(admin, ended, monkeypatch):
    monkeypatch.setattr(asgi, "_STALLED_SECONDS", 0.2)
    with admin.stream("GET", "audit/export.csv") as download:
        assert ended.wait(120)
        with pytest.raises(httpx.RemoteProtocolError):
            download.read()


def test_asking_for_the_headers_reads_nothing(admin, ended):
    assert admin.head("audit/export.csv").status_code == admin.get("").status_code == 200
    assert not ended.is_set()
