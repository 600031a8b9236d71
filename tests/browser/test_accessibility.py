"""Every page, in both themes: axe finds nothing, and nothing scrolls sideways."""

from pathlib import Path

import pytest
from django.contrib.auth.models import User
from django.urls import resolve

from approvals.accounts import users
from approvals.accounts.actors import OPERATOR
from approvals.domain.states import Event
from approvals.hosting.project import read_project
from approvals.models import Agent, StoredRule, ToolServer
from approvals.notifications import webhooks
from approvals.reviews.agents import services as agents
from approvals.web.urls import urlpatterns
from tests.browser.checks import faults_on
from tests.evidence.test_files import INVOICE
from tests.policy.parts import browser_of
from tests.support.api import ok, only
from tests.support.forms import fill
from tests.support.graphs import PAYMENT, transfers
from tests.support.processes import PLAIN_GRAPHS
from tests.support.rules import PAY, TWO_FROM_FINANCE, set_rules

NOT_PAGES = {
    *("reply", "pause_all"),
    *("preview", "comment", "presence", "email_body", "resolve", "cancel", "retry", "follow_up"),
    *("delete_rule", "audit_export", "delete_group", "revoke_token", "redeliver", "socket"),
    *("file", "file_page", "remove_deputy", "set_up_factor", "signed_receipt", "register_export"),
}


@pytest.fixture
def paths(host, done, api, bot):
    host.project(read_project(Path(PLAIN_GRAPHS)))
    rita = User.objects.get(username="rita")
    User.objects.update(is_superuser=True)
    set_rules({**PAY, **TWO_FROM_FINANCE, "expires_in": "1h"})
    question, ruled = only(api.start("two_questions", {})), only(api.start("payment", PAYMENT))
    decided = only(api.start("batched", transfers(5)))
    run = api.edit(decided, amount=6)
    email = {
        "to": ["x" * 200],
        "bcc": ["b@ü.de"],
        "subject": "Hi",
        "html": "<p>Hi",
        "lines": [{"n": 1}],
        "scan": INVOICE,
    }
    mail = bot.ask(
        "mail", email, description="**Look** [here](https://example.com)", expires_in=900
    )
    ok(api.send_decision(lost := bot.ask_to_pay(1), "approve"))
    effect = ok(bot.post(f"/reviews/{lost['id']}/claim"), 201)
    ok(bot.post(f"/effects/{effect['id']}/report", json={"outcome": "unknown"}))
    idle = Agent.objects.get(name="edit_text")
    endpoint = webhooks.add_endpoint(
        actor=OPERATOR, url="http://127.0.0.1:0/", events=list(Event), agent=idle
    )
    users.add_user(actor=OPERATOR, name="second", admin=True)
    change = fill(browser_of("second"), f"/rules/{StoredRule.objects.get().pk}/", approvals="1")
    agents.set_paused(actor=OPERATOR, agent=None, paused=True)
    tools = [{"name": "run_sql", "description": "Runs SQL.", "inputSchema": {"type": "object"}}]
    server = {"id": "staging", "name": "db", "label": "staging"}
    ok(bot.post("/gateway/tools", json={"server": server, "tools": tools}))
    return [
        change["Location"][1:],
        *("", "decided/", "insights/", "preferences/", "runs/", "start/", "start/inbox/"),
        *(f"reviews/{each['id']}/" for each in (question, ruled, decided, lost)),
        *(
            f"reviews/{mail['id']}/?type={kind}"
            for kind in ("approve", "edit", "reject", "send_back")
        ),
        *(
            f"reviews/{mail['id']}/hand-over/?way=ask",
            "deputies/",
            "steps/?agent=payment&kind=node&step=pay",
        ),
        f"reviews/{decided['id']}/receipt/",
        *(f"runs/{run['id']}/", f"runs/{run['id']}/fork/{api.history(run)[2]['id']}/"),
        *(
            "rules/",
            "rules/new/?agent=payment&kind=node&step=pay",
            f"rules/{StoredRule.objects.get().pk}/",
        ),
        *(
            "agents/nested_payment/",
            "people/",
            "people/new/",
            f"people/{rita.pk}/",
            "audit/",
            "tokens/",
        ),
        *("register/", "exceptions/", "erase/"),
        *("webhooks/", f"webhooks/{endpoint.pk}/", "accounts/2fa/"),
        *("mcp-servers/", f"mcp-servers/{ToolServer.objects.get().pk}/", "slack/", "suggestions/"),
        f"rules/{StoredRule.objects.get().pk}/record/",
    ]


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 390)])
def test_every_page_is_usable(desk, site, paths, scheme, width):
    covered = {resolve(f"/{path.partition('?')[0]}").url_name for path in paths} | {"bulk"}
    assert {pattern.name for pattern in urlpatterns} - covered == NOT_PAGES
    page, faults = desk(color_scheme=scheme, viewport={"width": width, "height": 800}), {}
    page.get_by_label("Select").last.check()
    faults["selection"] = faults_on(page)
    page.get_by_role("button", name="Approve…").click()
    page.wait_for_url("**/bulk/")
    faults["bulk"] = faults_on(page)
    for path in [*paths, "lost/"]:
        page.goto(site + path)
        faults[path] = faults_on(page)
    page.context.clear_cookies()
    page.goto(site)
    faults["sign-in"] = faults_on(page)
    assert {path: found for path, found in faults.items() if found} == {}
