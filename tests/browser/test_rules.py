import pytest
from django.contrib.auth.models import User
from playwright.sync_api import expect

from approvals.queries.rules import current_rules
from tests.evidence import parts
from tests.graphs import plain
from tests.support.api import only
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
