import re
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from playwright.sync_api import expect

from tests.project.conftest import DOCS, PREFIX
from tests.support.api import only
from tests.support.processes import PASSWORD
from tests.support.waiting import eventually

POSTING, RECEIVING = re.findall(
    r"```python\n(from (?:django.db|approvals.short).*?)```", DOCS, re.S
)
JOIN = "user.groups.add(Group.objects.get_or_create(name='reviewers')[0])"


def token_of(project, *holder):
    return project.api(project.output("sayso", "token", *holder).strip())


@pytest.mark.parametrize("server", ["wsgi", "asgi"])
def test_a_tool_that_writes_their_model_is_edited_and_approved(project, window, server):
    project.add("shop/views.py", "def sync_only(view):\n    return lambda request: view(request)")
    project.add("mysite/settings.py", 'MIDDLEWARE += ["shop.views.sync_only"]')
    project.work()
    project.serve(server)
    page, sockets = window(), []
    page.on("websocket", lambda socket: sockets.append(socket.url))
    page.goto(project.url)
    page.get_by_label("Address").fill("ada@example.com")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Log in").click()
    page.get_by_role("link", name="People").click()
    page.get_by_label("New group").fill("reviewers")
    page.get_by_role("button", name="Add").click()
    page.get_by_role("link", name="ada@example.com In no group").click()
    page.get_by_label("reviewers").check()
    page.get_by_role("button", name="Save").click()
    page.get_by_role("link", name="Inbox").click()

    api = token_of(project, "--user", "ADA@example.com")
    run = api.start("amends", {"customer": "Cy"})
    page.get_by_role("link", name="Credit €20.00 to Cy").click()  # With no reload.
    page.get_by_role("link", name="Edit", exact=True).click()
    with ThreadPoolExecutor() as pool:
        waited = pool.submit(api.get, f"/reviews/{only(run)['id']}?wait=60", timeout=90)
        page.get_by_label("Amount").fill("12.50")
        expect(page.get_by_text("€12.50")).to_be_visible()
        page.get_by_role("button", name="Approve with changes").click()
        assert waited.result().json()["decisions"][0]["user"] == "ada@example.com"
    assert api.settled(run["id"])["status"] == "succeeded"
    expect(page.get_by_label("Outcome").get_by_text("Done")).to_be_visible()
    written = project.shell("print(*Credit.objects.values_list('amount')[0], user.is_staff)")
    assert (written, bool(sockets)) == ("12.50 True", server == "asgi")


def test_their_pages_commands_and_users_are_left_alone(project):
    project.add(
        "mysite/settings.py",
        """
        MIDDLEWARE += ["django.contrib.auth.middleware.LoginRequiredMiddleware"]
        DATABASES["default"]["ATOMIC_REQUESTS"] = True
        SESSION_ENGINE = "django.contrib.sessions.backends.signed_cookies"
        USE_THOUSAND_SEPARATOR, LANGUAGE_CODE = True, "de-at"
        USE_I18N = False
        """,
    )
    assert "no issues" in project.output("check")
    assert "No changes" in project.output("makemigrations", "--check")
    assert re.search(r"\[approvals\]\s+sayso\s+\[", project.output("help"))
    assert "/wheel" in project.output("findstatic", "approvals/sayso.css")
    bo = project.shell("""
        from django.contrib.auth.models import Permission
        bo = Person.people.get(is_superuser=False)
        bo.user_permissions.add(Permission.objects.get(codename="administer"))
        Group.objects.create(name="it").permissions.add(Permission.objects.get(codename="add_group"))
        print(bo.pk, user.pk)
    """)
    project.serve("wsgi")
    admin, (own, ada) = project.visit("bo@example.com"), bo.split()
    for path in ("", "runs/", "insights/", "rules/", "start/", "tokens/", "audit/", "people/"):
        shown = admin.get(path)
        assert (shown.status_code, "Inbox" in shown.text) == (200, True), path
        assert "default-src 'none'" in shown.headers["Content-Security-Policy"]
    assert "Content-Security-Policy" not in admin.get(f"{project.site}admin/").headers
    assert "Go to the inbox" in admin.get("people/nobody/").text
    assert "Go to the inbox" not in admin.get(f"{project.site}nothing/").text
    assert httpx.get(f"{project.url}api/v1/nothing", trust_env=False).json()["status"] == 404
    assert token_of(project, "--user", "bo@example.com").get("/reviews").status_code == 200

    def save(pk, **typed):
        version = re.search(r'name="version" value="(\w+)"', admin.get(f"people/{pk}/").text)[1]
        return admin.post(f"people/{pk}/", data={"version": version, **typed}).status_code

    assert save(own, admin=1, groups="it") == 422
    assert save(ada) == 422
    taking_over = {"admin": 1, "password": "taken over now", "email": "bo@example.com"}
    assert save(ada, **taking_over) == 302
    assert admin.post("people/new/", data={"name": "x@example.com"}).status_code == 404
    kept = f"print(user.is_staff, user.is_superuser, user.check_password({PASSWORD!r}))"
    assert project.shell(kept) == "True True True"
    project.output(
        "dumpdata",
        "--natural-foreign",
        "-e",
        "auth.permission",
        "-e",
        "contenttypes",
        "-o",
        "all.json",
    )
    project.add("mysite/settings.py", 'DATABASES["default"]["NAME"] = "other.sqlite3"')
    project.output("migrate")
    project.output("loaddata", "all.json")
    assert "whole" in project.output("sayso", "audit", "verify")


def test_nothing_is_announced_before_their_transaction_commits(project):
    worker = project.work()
    assert "only one" in project.run("sayso", "worker").stderr
    project.kill(worker)
    printed = project.shell(
        f"""{JOIN}
from django.db import transaction
from approvals import signals
from approvals.models import Review, Run
signals.review_opened.connect(lambda review, **_: print("Opened", review.name), weak=False)
for is_undone in (True, False):
    with transaction.atomic():
        exec({POSTING!r})
        print("Posted")
        transaction.set_rollback(is_undone)
    print(Run.objects.count(), Review.objects.count())
"""
    )
    assert printed.splitlines() == ["Posted", "0 0", "Posted", "Opened close_account", "1 1"]


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_signals_notices_and_async_tools(project, mail_server, database, request):
    if database == "postgres":
        url = request.getfixturevalue("cluster").new_database()
        project.add(
            "mysite/settings.py",
            f"import environ; DATABASES = {{'default': environ.Env.db_url_config({url!r})}}",
        )
        project.output("migrate")
        project.output("sayso", "adduser", "ada@example.com")
    project.add("shop/apps.py", "ShopConfig.ready = lambda self: __import__('shop.receivers')")
    project.add("shop/receivers.py", RECEIVING)
    project.add(
        "shop/receivers.py",
        """
        from approvals.signals import run_finished
        run_finished.connect(lambda **_: 1 / 0, weak=False)
        run_finished.connect(lambda run, url, **_: print("Finished", run.status, url), weak=False)
        """,
    )
    project.add(
        "shop/agent.py",
        """
        async def note(complaint):
            await Credit.objects.acreate(customer="async", amount=1)

        builder = graph.builder.add_node(note).add_edge("make_amends", "note")
        graph = builder.compile()
        """,
    )
    port = mail_server.url.rpartition(":")[2]
    project.add(
        "mysite/settings.py",
        f'EMAIL_HOST, EMAIL_PORT = "127.0.0.1", {port}\nSAYSO["PUBLIC_URL"] = "https://example.com"',
    )
    worker = project.work()
    project.serve("wsgi")
    project.shell(f"{JOIN}\n{POSTING}")
    api = token_of(project, "--user", "ada@example.com")
    notice = eventually(lambda: mail_server.received)[0]
    assert f"https://example.com/{PREFIX}reviews/" in notice.get_content()
    for review in eventually(
        lambda: len(found := api.get("/reviews").json()["items"]) > 1 and found
    ):
        api.send_decision(review, "approve").raise_for_status()
    eventually(
        lambda: f"Finished succeeded https://example.com/{PREFIX}runs/" in worker.log.read_text()
    )
    eventually(lambda: len(api.get("/effects?status=succeeded").json()["items"]) == 2)
    assert "Closing Ada" in worker.log.read_text()
    assert project.shell("print(Credit.objects.count())") == "2"


def test_tools_that_hold_their_whole_pool_are_still_recorded(project, cluster):
    project.add(
        "mysite/settings.py",
        f"""
        import environ
        DATABASES = {{"default": environ.Env.db_url_config({cluster.new_database()!r})}}
        DATABASES["default"]["OPTIONS"] = {{"pool": True}}
        """,
    )
    project.add(
        "shop/agent.py",
        """
        import threading
        from django.db import connection
        from approvals.sdk import irreversible

        whole_pool = threading.Barrier(connection.pool.max_size, timeout=120)

        @irreversible
        def book(complaint: Complaint) -> None:
            Credit.objects.create(customer=complaint["customer"], amount=1)
            whole_pool.wait()

        graph = StateGraph(Complaint).add_node(book).add_edge(START, "book").compile()
        """,
    )
    project.output("migrate")
    assert "manage.py changepassword" in project.output("sayso", "adduser", "ada@example.com")
    project.work()
    project.serve("wsgi")
    api = token_of(project, "--user", "ada@example.com")
    runs = [api.start("amends", {"customer": name}) for name in "ABCD"]
    for run in runs:
        api.send_decision(only(run), "approve").raise_for_status()
    assert [api.settled(run["id"])["status"] for run in runs] == ["succeeded"] * 4
    assert project.shell("print(Credit.objects.count())") == "4"


def test_a_customer_s_account_sees_nothing_until_it_has_a_role(project):
    project.serve("wsgi")
    bo = project.visit("bo@example.com")
    project.shell("""
        Person.people.filter(is_superuser=False).update(is_staff=False)
        Group.objects.create(name="newsletter").people.set(Person.people.all())
    """)
    for path in ("", "runs/", "start/", "tokens/", "deputies/", "insights/", "ws/"):
        refused = bo.get(path)
        assert (refused.status_code, "Inbox" in refused.text) == (403, False), path
    assert bo.post("start/amends/", data={"field-customer": "Cy"}).status_code == 403
    project.shell(f"user = Person.people.get(is_superuser=False); {JOIN}")
    assert bo.get("").status_code == 200
