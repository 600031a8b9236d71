from playwright.sync_api import expect

from tests.support.waiting import eventually

ROWS = [{"sku": f"A-{n}", "price": n} for n in range(1, 301)]


def go_to(page, row):
    page.get_by_label("Go to").first.fill(str(row))
    page.keyboard.press("Enter")


def test_turning_pages_keeps_a_half_written_reason(desk, api, bot):
    review = bot.ask("order", {"rows": ROWS})
    page = desk(f"reviews/{review['id']}/?type=reject")
    page.get_by_label("Reason").fill("Too many")
    page.get_by_role("link", name="Next", exact=True).first.click()
    expect(page.get_by_text("A-26", exact=True)).to_be_visible()
    go_to(page, 290)
    expect(page.get_by_text("A-290", exact=True)).to_be_visible()
    expect(page.get_by_label("Reason")).to_have_value("Too many")
    assert api.review(review)["status"] == "pending"


def test_an_edit_on_two_pages_goes_through_with_enter(desk, api, bot):
    review = bot.ask("order", {"rows": ROWS})
    page = desk(f"reviews/{review['id']}/?type=edit")

    def price(row):
        return page.get_by_role("group", name=f"Rows: {row}", exact=True).get_by_label("Price")

    price(1).fill("1000")
    page.get_by_role("button", name="Next", exact=True).last.click()
    expect(price(21)).to_be_in_viewport()
    go_to(page, 300)
    price(300).fill("2000")
    expect(page.locator("#consequence")).to_contain_text("2 rows changed")
    page.keyboard.press("Enter")
    eventually(lambda: api.review(review)["status"] == "approved")
    rows = [{**ROWS[0], "price": 1000}, *ROWS[1:-1], {**ROWS[-1], "price": 2000}]
    assert api.review(review)["args"] == {"rows": rows}
