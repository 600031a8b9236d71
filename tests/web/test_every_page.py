"""Every page that a link leads to, for every state, role and language."""

import html
import logging
import re
from collections import Counter
from dataclasses import is_dataclass

import pytest
from django.db.models import Model
from django.template import VariableDoesNotExist
from django.test import Client
from django.urls import resolve

from approvals.models import Review, Run
from approvals.web.urls import urlpatterns
from tests.web import world

FOR_MODELS_AND_PROGRAMMERS = re.compile(
    r"NotDone|Answer them\.|Do not (propose|retry|re-issue)|agent agent|Agente agent"
    r"|GBP\s+GBP|\{[{%]|\bobject at 0x"
)
NOT_OPENED_BY_A_LINK = {
    *("socket", "bulk", "cancel", "comment", "decided", "delete_group", "delete_rule", "follow_up"),
    *("presence", "preview", "redeliver", "resolve", "retry", "revoke_token"),
    *("pause_all", "remove_deputy", "reply", "set_up_factor", "register_export", "audit_export"),
    *("tool_server", "rule_record"),  # Their features' tests open them.
}


@pytest.fixture(autouse=True)
def no_template_errors(caplog, monkeypatch):
    """Django draws nothing for an attribute that an object lacks, and only logs it."""
    lacking = set()

    def note(record):
        """As a filter that lets nothing by, since writing each traceback takes long."""
        if record.exc_info and isinstance(error := record.exc_info[1], VariableDoesNotExist):
            name, on = error.params
            lacking.update([(name, type(on))] * (is_dataclass(on) or isinstance(on, Model)))

    caplog.set_level(logging.DEBUG, "django.template")
    monkeypatch.setattr(logging.getLogger("django.template"), "filters", [note])
    yield
    assert lacking == set()


def crawl(client, language, start):
    """Give the visible text of each page that can be reached."""
    markup = re.compile(r"(?s)<details class=.more. id=.traceback.*?</details>|<[^>]*>")
    pages = reachable(client, language, start)
    return {url: html.unescape(markup.sub(" ", page.text if page else "")) for url, page in pages}


def reachable(client, language, start):
    """Yield each address that links lead to, with its response if that is a page."""
    waiting, seen, kinds = list(start), set(), Counter()
    while waiting:
        if (url := waiting.pop()) in seen:
            continue
        path, _, query = url.partition("?")
        # The same request beside another list, or another step's editor, is the same page.
        kinds[
            kind := (
                resolve(path).url_name,
                bool(query) and not query.startswith(("type", "style")),
            )
        ] += 1
        if (kind[1] or kind[0] == "fork") and kinds[kind] > 12:
            continue
        response = client.get(url, headers={"Accept-Language": language})
        assert response.status_code == 200, url
        assert not response.streaming or b"".join(response.streaming_content)
        text = response.text if response["Content-Type"].startswith("text/html") else ""
        seen.add(url)
        yield url, response if text else None
        links = (
            html.unescape(link)
            for link in re.findall(r'(?:<a[^>]* href|<iframe[^>]* src)="([/?][^"#]*)', text)
        )
        waiting += [
            path + link if link[0] == "?" else link
            for link in links
            if not link.startswith(("/accounts", "/api"))
        ]


@pytest.mark.parametrize("language", ["en", "es"])
@pytest.mark.parametrize("names", ["root", "rita ana audrey nobody"])
@pytest.mark.uses_features
def test_every_page_opens_and_speaks_to_people(
    host, api, api_as, admin_api, bot, signed_in, done, django_user_model, names, language
):
    api_as("nobody", groups=["sales"]), api_as("audrey", auditor=True)
    world.build(host, api, api_as("ana", groups=["finance"]), admin_api, bot, signed_in)
    for name in names.split():
        (client := Client()).force_login(django_user_model.objects.get(username=name))
        pages = crawl(client, language, ["/", "/?view=all", "/?view=all&sort=oldest", "/runs/"])
        for url, text in pages.items():
            assert not FOR_MODELS_AND_PROGRAMMERS.search(text), (name, url)
    if names == "root":
        for each in (*Review.objects.exclude(automatic=True), *Run.objects.all()):
            assert any(url.startswith(each.get_absolute_url()) for url in pages), each
        opened = {resolve(url.partition("?")[0]).url_name for url in pages}
        assert {each.name for each in urlpatterns} - opened == NOT_OPENED_BY_A_LINK
