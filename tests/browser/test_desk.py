from pathlib import Path

import pytest
from playwright.sync_api import expect

from approvals.hosting.project import read_project
from tests.graphs.plain import chain
from tests.support.api import only
from tests.support.graphs import PAYMENT, Payment, pay
from tests.support.processes import PLAIN_GRAPHS


@pytest.fixture
def review(host, api, done):
    host(payer=chain(Payment, pay))
    return only(api.start("payer", PAYMENT))


@pytest.fixture
def plain_graphs(host, done):
    host.project(read_project(Path(PLAIN_GRAPHS)))


def test_an_error_appears_beside_its_field_and_the_typing_stays(desk, review):
    page = desk(f"reviews/{review['id']}/?type=edit")
    page.get_by_label("To", exact=True).fill("acct-typed")
    page.get_by_label("Amount").fill("0")
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_label("Amount")).to_have_accessible_description(
        "In EUR. Must be more than €0.00."
    )
    expect(page.get_by_label("Amount")).to_be_focused()
    expect(page.get_by_label("To", exact=True)).to_have_value("acct-typed")


def test_someone_else_s_decision_is_shown_without_wiping_the_typing(desk, api_as, review):
    looking, typing = desk(f"reviews/{review['id']}/"), desk(f"reviews/{review['id']}/?type=reject")
    typing.get_by_label("Reason").fill("Half a thought")
    api_as("sam").decide(review)
    expect(typing.get_by_text("Approved by sam")).to_be_visible()
    expect(typing.get_by_label("Reason")).to_have_value("Half a thought")
    expect(looking.get_by_role("button", name="Approve")).to_have_count(0)


def test_no_row_moves_under_the_pointer(desk, api, review):
    api.start("payer", {"to": "second", "amount": 1})
    page = desk()
    (second := page.get_by_text("Pay €0.01 to second")).hover()
    place = second.bounding_box()
    api.decide(review)
    api.start("payer", {"to": "third", "amount": 1})
    expect(page.get_by_text("to third")).to_be_visible()
    assert second.bounding_box() == place
    page.mouse.move(0, 0)
    expect(page.locator("#queue li")).to_have_count(2)


def test_deciding_works_on_a_phone_without_javascript(desk, api, review, done):
    page = desk(java_script_enabled=False, viewport={"width": 390, "height": 800})
    page.get_by_text("Pay €9.00").click()
    page.get_by_role("link", name="Edit").click()
    page.get_by_label("Amount").fill("7,50")
    page.get_by_role("button", name="Approve").click()
    expect(page.locator("#consequence")).to_contain_text("€7.50")
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_text("Edited and approved by rita")).to_be_visible()
    api.settled(review["run"])
    assert done() == [{"paid": 750, "to": "acct-1"}]


def test_a_question_comes_filled_in_and_shows_what_the_agent_will_get(desk, plain_graphs, done):
    page = desk("start/edit_text/")
    page.get_by_label("Generated text").fill("Hi")
    page.get_by_role("button", name="Start the run").click()
    page.get_by_role("link", name="Review and edit this content").first.click()
    expect(page.get_by_label("Your answer")).to_have_value("Hi")
    page.get_by_label("Your answer").fill("no")
    expect(page.locator("#consequence")).to_contain_text('"no"')
    page.get_by_role("button", name="Send answer").click()
    page.get_by_label("Send it as it is").check()
    page.get_by_role("button", name="Send answer").click()
    expect(page.get_by_text("The run has finished")).to_be_visible()
    assert done() == [{"published": "no"}]
