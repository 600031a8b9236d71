import pytest
from django.contrib.auth.models import User
from langgraph.graph import START, StateGraph
from playwright.sync_api import expect

from approvals.reviews.rules.queries import current_rules
from tests.evidence import parts
from tests.graphs import plain
from tests.support.api import ok, only
from tests.support.graphs import PAYMENT
from tests.support.rules import PAY, TWO_FROM_FINANCE, set_rules


@pytest.fixture(autouse=True)
def admin(host, api, done):
    host(payment=plain.payment, nested=plain.nested_payment, tools=plain.tools)
    User.objects.update(is_superuser=True)


def test_clicking_a_node_gates_it_and_the_next_run_stops_there(desk, api, done):
    assert api.start("nested", PAYMENT)["status"] == "succeeded"
    page = desk("agents/nested/")
    node = page.locator('#graph [data-node="child/pay"]')
    expect(node).to_contain_text("Unchecked")
    node.click()
    page.get_by_label("Field 1").select_option(label="Amount")
    page.get_by_label("Value 1").fill("100")
    expect(page.locator("#reading")).to_contain_text("and the amount is more than 100, one person")
    page.get_by_role("button", name="Try it on history").click()
    expect(page.locator("#trial")).to_contain_text("1 reviewed")
    page.get_by_role("button", name="Save the rule").click()
    expect(node).to_contain_text("Has a rule")
    assert (only(api.start("nested", PAYMENT))["name"], len(done())) == ("child/pay", 2)


def test_someone_else_s_edit_is_announced_and_never_slipped_behind_the_button(desk, api_as, done):
    ana = api_as("ana", groups=["finance"])
    User.objects.get(username="rita").groups.set(User.objects.get(username="ana").groups.all())
    set_rules({**PAY, **TWO_FROM_FINANCE})
    review = only(api_as("bot", agent=True).start("payment", PAYMENT))
    page = desk(f"reviews/{review['id']}/")
    ana.edit(review, amount=9000)
    expect(page.get_by_text("Someone has just edited this")).to_be_visible()
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_text("Your decision was not recorded")).to_be_visible()
    assert done() == []


def test_a_condition_on_where_a_value_came_from_needs_no_guessing(desk, host):
    host(clerk=parts.clerk())
    page = desk("agents/clerk/")
    page.locator("#steps a").filter(has_text="pay").first.click()
    page.get_by_label("Field 1").select_option('origin("iban")')
    page.get_by_label("Field 2").select_option('is_new("iban")')
    page.get_by_label("Value 2").fill("no")
    page.get_by_label("Allow", exact=True).check()
    page.get_by_label("Name", exact=True).fill("Known accounts")
    page.get_by_role("button", name="Save the rule").click()
    page.wait_for_url("**/agents/clerk/")
    assert [each.when for each in current_rules()] == [
        'origin("iban") == "record" && !is_new("iban")'
    ]


def test_a_refusal_of_waiting_work_is_a_step_of_its_own(desk, api, bot):
    ok(api.send_decision(bot.ask_to_pay(1), "approve"))
    waiting = [bot.ask_to_pay(amount) for amount in (2, 3, 4)]
    page = desk("rules/new/?agent=bot&kind=action&step=pay")
    page.get_by_label("reviewers").first.uncheck()  # Refusing hides it, so it is not required.
    page.get_by_label("Refuse", exact=True).check()
    page.get_by_role("button", name="Try it on history").click()
    expect(page.locator("#trial .tally")).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Save the rule").dblclick()
    for words in ("rejects 3 waiting requests", "stops 1 approved request"):
        expect(page.get_by_role("alert").get_by_text(words)).to_be_in_viewport()
    assert not current_rules()
    page.get_by_role("button", name="Save it, and end them").click()
    page.wait_for_url("**/agents/bot/")
    assert {bot.review(each)["status"] for each in waiting} == {"rejected"}


def test_a_wide_graph_is_shown_whole(desk, host):
    builder = StateGraph(plain.Payment)
    for number in range(12):
        builder.add_node(name := f"check_the_invoice_{number}", lambda state: {})
        builder.add_edge(START, name)
    builder.add_node("pay", plain.pay, error_handler=lambda state: {}).add_edge(START, "pay")
    host(wide=builder.compile())
    page = desk("agents/wide/")
    expect(page.locator("#graph > svg")).to_be_visible()
    assert page.locator(".canvas").evaluate("each => each.scrollWidth <= each.clientWidth")
    assert "__error_handler__" not in page.locator("main").inner_text()


def test_an_export_holds_what_is_typed_and_not_yet_applied(desk, bot):
    bot.ask_to_pay(1, payee="Acme"), bot.ask_to_pay(2, payee="Nori")
    page = desk("register/")
    page.locator('[name="q"]').fill("nori")
    with page.expect_download() as download:
        page.get_by_role("button", name="Export CSV").click()
    text = download.value.path().read_text()
    assert ("Nori" in text, "Acme" in text) == (True, False)
