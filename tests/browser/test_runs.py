from importlib import import_module

from playwright.sync_api import expect

from approvals.hosting.project import GraphSpec, Project
from tests.graphs import chats
from tests.support.api import chat, only

ledger = import_module("approvals.examples.ledger")


def test_a_finished_refund_is_forked_before_its_payment(
    desk, host, admin_api, as_admin, mail_server
):
    host.project(Project(host.folder, [GraphSpec("refund", "approvals.examples.refund:graph")]))
    run = admin_api.start("refund", chat("Please refund €20 of order 1042."))
    page = desk(f"runs/{run['id']}/", client=as_admin)
    tools = page.locator('#graph [data-node="tools"]')
    expect(tools).to_have_attribute("data-status", "waiting")
    parent = admin_api.decide(only(admin_api.decide(only(run))))
    history = admin_api.history(parent)
    expect(tools).to_have_attribute("data-status", "succeeded")
    expect(page.locator("#graph .taken")).to_have_count(4)
    expect(page.get_by_label("Fork before tools")).to_have_count(3)

    page.get_by_label("Fork before tools").nth(1).click()
    expect(page.get_by_text("Every later step runs again, model calls included")).to_be_visible()
    page.get_by_label("Amount").fill("5")
    page.get_by_role("button", name="Start the fork").click()
    page.locator("#run").get_by_text("Refund €5.00 on order 1042").click()
    expect(page.get_by_text("already did this: Refund €20.00")).to_be_visible()
    assert [refund["amount"] for refund in ledger.refunds()] == [2000]
    page.get_by_role("button", name="Approve refund of €5.00").click()
    expect(page.get_by_text("The agent has another request")).to_be_visible()
    assert sorted(refund["amount"] for refund in ledger.refunds()) == [500, 2000]
    assert (admin_api.run(parent["id"]), admin_api.history(parent)) == (parent, history)


def test_the_reply_shows_as_it_is_written(host, desk, tmp_path):
    host(echo=chats.echo)
    page, go = desk("start/echo/"), tmp_path / "go"
    page.get_by_label("Message").fill(f"So &lt;b&gt; far<{go}>, and the rest")
    page.get_by_role("button", name="Start").click()
    for _also_when_opened_part_way in range(2):
        expect(page.locator("#reply .value")).to_have_text("So &lt;b&gt; far")
        page.reload()
    go.touch()
    expect(page.locator("#run .value")).to_have_text("So &lt;b&gt; far, and the rest")
    expect(page.locator("#reply")).to_be_hidden()
