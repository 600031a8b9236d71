"""Every cell of the table in docs/api.md, by API and by page. The socket has its own tests."""

import re

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.urls import reverse
from langgraph.types import interrupt

from approvals.sdk import irreversible
from approvals.web.urls import urlpatterns
from tests.support.api import ok, only
from tests.support.graphs import Log, single

USERS = {
    "starter": {"groups": ["sales"]},
    "reviewer": {"groups": ["reviewers"]},
    "outsider": {"groups": ["sales"]},
    "admin": {"groups": ["it"], "admin": True},
}
AGENTS = ["starting agent", "other agent"]

#                     read  decide  resolve  cancel and retry
TABLE = {
    "starting agent": (200, 403, 403, 200),
    "other agent": (404, 404, 404, 404),
    "starter": (200, 403, 403, 200),
    "reviewer": (200, 200, 200, 403),
    "outsider": (404, 404, 404, 404),
    "admin": (200, 403, 200, 200),
}  # fmt: skip
by_api_and_page = pytest.mark.parametrize(
    ("who", "channel"), [(who, "api") for who in TABLE] + [(who, "page") for who in USERS]
)


class Scene:
    def __init__(self, apis, who, channel):
        self.apis, self.api, self.channel = apis, apis[who], channel
        self.owner = apis["starting agent" if who in AGENTS else "starter"]
        self.browser = Client()
        if channel == "page":
            self.browser.force_login(User.objects.get(username=who))

    def read(self, path):
        return self.api.get(path) if self.channel == "api" else self.browser.get(f"{path}/")

    def send(self, path, page=None, **body):
        if self.channel == "api":
            return self.api.post(path, json=body).status_code
        return self.browser.post(f"{page or path}/", body, follow=True).status_code


@pytest.fixture
def scene(host, api_as, who, channel):
    host(
        breaks=single(Log, irreversible(lambda state: 1 / 0)),
        fails=single(Log, lambda state: {"log": [1 / interrupt("By how much?")]}),
    )
    apis = {name: api_as(name, **options) for name, options in USERS.items()}
    return Scene(apis | {name: api_as(name, agent=True) for name in AGENTS}, who, channel)


@by_api_and_page
def test_anyone_may_start_a_run(scene):
    if scene.channel == "api":
        assert only(scene.api.start("fails", {}))["value"] == "By how much?"
    else:
        assert scene.send("/start/fails", empty="on") == 200


@by_api_and_page
def test_reading(scene, who):
    review = only(scene.owner.start("breaks", {}))
    scene.apis["reviewer"].decide(review)
    expected = TABLE[who][0]
    assert scene.read(f"/runs/{review['run']}").status_code == expected
    assert scene.read(f"/reviews/{review['id']}").status_code == expected
    for listing in ["/reviews", "/effects"] if scene.channel == "api" else ["/runs", "/decided"]:
        text = scene.read(listing).text
        assert (review["run"] in text or review["id"] in text) == (expected == 200)


@by_api_and_page
def test_deciding(scene, who):
    review = only(scene.owner.start("breaks", {}))
    path = f"/reviews/{review['id']}"
    if scene.channel == "page":
        assert (path in scene.browser.get("/").text) == (TABLE[who][1] == 200)
        assert scene.send(f"{path}/preview", type="edit") == TABLE[who][0]
    assert scene.send(f"{path}/decisions", page=path, type="approve", revision=1) == TABLE[who][1]
    assert (scene.owner.review(review)["status"] == "approved") == (TABLE[who][1] == 200)


@by_api_and_page
def test_resolving(scene, who):
    run = scene.apis["reviewer"].decide(only(scene.owner.start("breaks", {})))
    path = f"/effects/{scene.owner.effects(run)[0]['id']}/resolve"
    assert scene.send(path, outcome="abandon", message="Checked") == TABLE[who][2]
    assert (scene.owner.effects(run)[0]["status"] == "failed") == (TABLE[who][2] == 200)


@by_api_and_page
def test_retrying_and_cancelling(scene, who):
    failed = scene.apis["reviewer"].answer(only(scene.owner.start("fails", {})), 0)
    waiting = scene.owner.start("fails", {})
    assert scene.send(f"/runs/{failed['id']}/retry") == TABLE[who][3]
    assert scene.send(f"/runs/{waiting['id']}/cancel") == TABLE[who][3]
    statuses = [scene.owner.settled(run["id"])["status"] for run in (failed, waiting)]
    assert statuses == (["waiting", "cancelled"] if TABLE[who][3] == 200 else ["failed", "waiting"])


ANY_ID = "00000000-0000-0000-0000-000000000000"


def test_signed_out_every_page_leads_to_sign_in(client, db):
    for pattern in urlpatterns:
        url = reverse(
            f"approvals:{pattern.name}",
            kwargs={
                name: 1 if name in ("pk", "revision", "number") else ANY_ID
                for name in pattern.pattern.converters
            },
        )
        answers = {client.get(url).get("Location"), client.post(url).get("Location")} - {None}
        assert answers == {f"/accounts/login/?next={url}"}


@pytest.mark.parametrize("authorization", ["", "Bearer nonsense", "Basic cml0YTp4"])
def test_without_a_valid_token_every_route_gets_401(api, signed_in, authorization):
    routes = ok(api.get("/openapi.json"))["paths"]
    for route, methods in routes.items():
        for method in methods:
            url = re.sub(r"\{\w+\}", ANY_ID, route)
            # A session is no token, so a page on another site cannot call the API.
            response = signed_in.generic(method, url, headers={"Authorization": authorization})
            assert (response.status_code, response["WWW-Authenticate"]) == (401, "Bearer"), url


def test_a_deactivated_user_s_token_stops_working(api):
    User.objects.update(is_active=False)
    assert api.get("/agents").status_code == 401
