"""A real server on PostgreSQL: signing in, the main pages, a decision, and the mail about it."""

import re

import httpx

from tests.support.api import only
from tests.support.graphs import PAYMENT
from tests.support.processes import PASSWORD, PLAIN_GRAPHS, Sayso
from tests.support.waiting import eventually

PAGES = """
    / /?view=all /?view=all&q=pay /runs/ /start/ /insights/ /rules/ /audit/ /register/ /people/
    /tokens/ /webhooks/
"""


def test_a_request_is_mailed_decided_on_its_page_and_shown_on_the_others(
    tmp_path, cluster, mail_server, done
):
    with Sayso(tmp_path, cluster.new_database(migrated=True)) as sayso:
        sayso.user("ada", "--admin", "--group", "reviewers", "--email", "ada@example.com")
        token = sayso.output("token", "--agent", "shop", "--starts", "breakpoint_payment").strip()
        sayso.start("serve", "--config", PLAIN_GRAPHS)
        api = sayso.api(token)
        review = only(api.start("breakpoint_payment", PAYMENT))
        notice = eventually(lambda: mail_server.received)[0]
        link = re.search(r"http://\S+/reviews/\S+", notice.get_content())[0]

        browser = httpx.Client(base_url=sayso.url, follow_redirects=True, trust_env=False)
        sign_in = sayso.enter_context(browser).get(link).url

        def post(url, **form):
            return browser.post(
                url, data=form, headers={"X-CSRFToken": browser.cookies["sayso_csrf"]}
            )

        assert str(post(sign_in, login="ada", password=PASSWORD).url) == link
        assert review["id"] in browser.get("/").text
        post(link, type="approve", revision=1).raise_for_status()
        assert api.settled(review["run"])["status"] == "succeeded"
        assert [each["paid"] for each in done() if "paid" in each] == [PAYMENT["amount"]]

        own = [link, f"{link}receipt/", f"/runs/{review['run']}/"]
        pages = {path: browser.get(path, follow_redirects=False) for path in PAGES.split() + own}
        assert {path for path, page in pages.items() if page.status_code != 200} == set()
        assert review["id"] not in pages["/"].text
        assert all(review["id"] in pages[path].text for path in ("/?view=all", "/register/"))
        assert review["run"] in pages["/runs/"].text
