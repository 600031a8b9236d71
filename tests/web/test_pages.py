import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from langgraph.types import interrupt
from pydantic import BaseModel

from approvals.accounts.actors import OPERATOR
from approvals.accounts.users import add_user
from approvals.models import Run
from tests.graphs import plain
from tests.support.api import only
from tests.support.graphs import PAYMENT, Log, Payment, pay, single


@pytest.fixture
def review(host, api, done):
    host(payer=plain.chain(Payment, pay))
    return only(api.start("payer", PAYMENT))


def send(client, review, kind, **fields):
    data = {
        name if name in ("message", "style") else f"field-{name}": v for name, v in fields.items()
    }
    return client.post(f"/reviews/{review['id']}/", {"type": kind, "revision": 1, **data})


def test_an_edit_that_breaks_the_schema_keeps_the_typing_beside_its_error(signed_in, api, review):
    response = send(signed_in, review, "edit", to="acct-typed", amount="0,00")
    form = response.context["draft"].form
    assert (response.status_code, form.errors) == (
        422,
        {"field-amount": ["Must be more than €0.00."]},
    )
    assert 'value="acct-typed"' in response.text
    assert 'value="0,00"' in response.text
    assert api.review(review) == review


def test_an_edit_that_changes_nothing_is_an_approval(signed_in, api, review):
    send(signed_in, review, "edit", to="acct-1", amount="9")
    assert [(d["type"], d["revision"]) for d in api.review(review)["decisions"]] == [("approve", 1)]


def test_a_late_edit_learns_who_decided_and_keeps_its_typing(signed_in, api_as, review, done):
    api_as("sam").decide(review)
    response = send(signed_in, review, "edit", to="acct-typed", amount="1")
    assert response.status_code == 409
    assert "already approved by sam" in response.text
    assert "acct-typed" in response.text
    assert done() == [{"paid": 900, "to": "acct-1"}]


def test_a_rejection_needs_a_reason(signed_in, api, review):
    assert "Say why" in send(signed_in, review, "reject", message=" ").text
    send(signed_in, review, "reject", message="Too\r\nmuch")
    assert api.review(review)["decisions"][0]["message"] == "Too\nmuch"


@pytest.mark.parametrize("kind", ["", "Reject", "nonsense"])
def test_an_unknown_kind_of_decision_is_not_an_approval(signed_in, api, review, kind):
    assert send(signed_in, review, kind).status_code == 422
    assert api.review(review) == review


def test_a_get_changes_nothing(signed_in, api, review):
    signed_in.get(f"/reviews/{review['id']}/?type=approve&revision=1")
    assert signed_in.get(f"/runs/{review['run']}/cancel/").status_code == 405
    assert api.review(review) == review


def test_a_post_without_the_csrf_token_is_refused(signed_in, api, review):
    forger = Client(enforce_csrf_checks=True)
    forger.cookies = signed_in.cookies
    assert send(forger, review, "approve").status_code == 403
    assert api.review(review) == review


def test_the_content_security_policy_is_strict(signed_in):
    policy = signed_in.get("/")["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy


def test_an_agent_s_text_stays_text_and_hides_nothing(signed_in, api, review):
    hostile = only(api.start("payer", {"to": "<script>x</script>\u202e{{ 7|add:1 }}", "amount": 1}))
    page = f"/reviews/{hostile['id']}/"
    for url in ("/", "/runs/", f"/runs/{hostile['run']}/", page, f"{page}?type=edit"):
        text = signed_in.get(url).text
        assert "<script>x" not in text
        assert "U+202E" in text
        assert "{{ 7|add:1 }}" in text


@pytest.mark.parametrize("url", ["/", "/runs/", "/decided/"])
def test_a_longer_list_takes_no_more_queries(host, signed_in, api, review, url):
    def queries():
        api.decide(only(api.start("payer", PAYMENT)))
        api.start("payer", PAYMENT)
        with CaptureQueriesContext(connection) as captured:
            signed_in.get(url)
            return len(captured)

    assert 0 < queries() == queries()


def test_the_start_form_is_typed_and_a_double_click_starts_one_run(signed_in, api, review):
    data = {"field-to": "acct-9", "field-amount": "1.234,50", "field-note": "", "form_key": "k"}
    urls = {signed_in.post("/start/payer/", data).url for _ in range(2)}
    assert (len(urls), Run.objects.count()) == (1, 2)
    assert Run.objects.latest("created_at").input == {"to": "acct-9", "amount": 123450}


@pytest.mark.parametrize(
    ("style", "typed", "value"),
    [("yesno", "false", False), ("text", "ok", "ok"), ("text", "5", "5"), ("json", "null", None)],
)
def test_a_question_is_answered_as_yes_or_no_text_or_json(
    host, signed_in, api, style, typed, value
):
    host(asker=single(Log, lambda state: {"log": [interrupt("Go on?")]}))
    review = only(api.start("asker", {}))
    assert send(signed_in, review, "respond", style=style, value="").status_code == 422
    send(signed_in, review, "respond", style=style, value=typed)
    assert api.settled(review["run"])["output"]["log"] == [value]


def test_a_response_schema_becomes_the_form(host, signed_in, api):
    class Verdict(BaseModel):
        approved: bool
        limit: int
        note: str = "none"

    host(asker=single(Log, lambda s: {"log": [interrupt("Credit?", response_schema=Verdict)]}))
    review = only(api.start("asker", {}))
    response = send(signed_in, review, "respond", approved="false", limit="", note="")
    assert response.context["draft"].form.errors == {"field-limit": ["This field is required."]}
    send(signed_in, review, "respond", approved="false", limit="5", note="")
    assert api.settled(review["run"])["output"]["log"] == [
        {"approved": False, "limit": 5, "note": "none"}
    ]


def test_the_sign_in_page_tells_a_first_time_user_how_to_make_an_admin(client, db):
    assert "sayso adduser NAME --admin" in client.get("/accounts/login/").text
    add_user(actor=OPERATOR, name="Ada", password="long enough")
    assert "adduser" not in client.get("/accounts/login/").text
    assert client.post("/accounts/login/", {"login": "ada", "password": "long enough"}).url == "/"


def test_guessing_passwords_is_throttled(client, api):
    add_user(actor=OPERATOR, name="ada", password="long enough")
    for _ in range(6):
        client.post("/accounts/login/", {"login": "ada", "password": "guess"})
    assert (
        "Too many"
        in client.post("/accounts/login/", {"login": "ada", "password": "long enough"}).text
    )


@pytest.mark.parametrize("url", ["/demo/", "/demo/sign-in/admin/", "/accounts/signup/"])
def test_a_real_server_has_no_demo_pages_and_no_sign_up(client, db, url):
    assert client.post(url).status_code == 404
