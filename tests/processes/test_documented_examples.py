"""The docs' own examples, run as they are printed."""

import os
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from typing import TypedDict

import pytest

from approvals.models import Run
from tests.support.api import ok, only
from tests.support.graphs import PAYMENT, Payment, pay, single
from tests.support.waiting import eventually

DOCS = Path(__file__).parents[2] / "docs"


class News(TypedDict):
    topic: str


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (DOCS / page).read_text())


def test_each_way_of_asking_from_elsewhere_waits_through_a_restart(sayso, token):
    agent = sayso.output("token", "--agent", "billing").strip()
    sayso.start("serve")
    api = sayso.api(token)
    env = os.environ | {"SAYSO_URL": sayso.url, "SAYSO_TOKEN": agent, "no_proxy": "127.0.0.1"}
    commands = [[sys.executable, "-c", code] for code in blocks("outside-agents.md", "python")]
    commands += [["bash", "-c", code] for code in blocks("outside-agents.md", "sh")]
    programs = [
        sayso.enter_context(subprocess.Popen(each, env=env, stdout=subprocess.PIPE, text=True))
        for each in commands
    ]
    for program in programs:
        sayso.callback(program.kill)
    eventually(lambda: len(ok(api.get("/reviews"))["items"]) == len(programs))

    sayso.kill()
    sayso.start("serve")
    for review in ok(api.get("/reviews"))["items"]:
        if review["kind"] == "question":
            ok(api.send_decision(review, "respond", value="We open at ten."))
        else:
            args = {
                name: 7 if name == "amount" else f"{value}!"
                for name, value in review["args"].items()
            }
            ok(api.send_decision(review, "edit", args=args))
    outputs = [program.communicate(timeout=120)[0] for program in programs]
    for output, expected in zip(outputs, ["C-17!", "'paid': 7", "at ten", "1042!"], strict=True):
        assert expected in output
    effects = {each["name"]: each["status"] for each in ok(api.get("/effects"))["items"]}
    assert effects == {"pay": "succeeded", "ship": "succeeded"}


def test_the_testing_example(tmp_path, monkeypatch, mail_server):
    monkeypatch.setenv("SAYSO_DATA_DIR", str(tmp_path))
    (code,) = [each for each in blocks("sdk.md", "python") if "sdk.testing" in each]
    exec(code, {"graph": import_module("approvals.examples.refund").graph})
    assert "€89.00" in mail_server.received[0].get_content()


@pytest.fixture
def refunds(sayso):
    """Saves the files of Getting started, and gives the path of its agent's ledger."""
    files = {"shop.py": "python", "langgraph.json": "json", "rules.yaml": "yaml"}
    for name, language in files.items():
        (sayso.folder / name).write_text(*blocks("getting-started.md", language))
    return sayso.folder / "refunds.txt"


def test_the_first_agent_is_driven_through_the_api(sayso, tables, refunds):
    sayso.output("adduser", "ada", "--admin")
    sayso.start("serve")
    (script,) = blocks("api.md", "sh")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    printed = subprocess.check_output(
        ["bash", "-c", script.replace("http://127.0.0.1:8000/", sayso.url)],
        env=os.environ | sayso.env | {"PATH": path, "no_proxy": "127.0.0.1"},
        text=True,
    )
    assert (printed, refunds.read_text()) == ("answered\nsucceeded\n", "1043 20\n")


def test_getting_started_ends_in_a_receipt_that_verifies(sayso, tables, refunds):
    tokens = [sayso.user("ada", "--admin"), sayso.user("ben"), sayso.user("cy")]
    sayso.output("rules", "import", "rules.yaml")
    sayso.start("serve")
    ada, ben, cy = map(sayso.api, tokens)
    question = only(ada.start("shop", {"order": "1042", "amount": 250}))
    assert ada.send_decision(question, "respond", value=True).status_code == 403
    assert [each.answer(question, True)["status"] for each in (ben, cy)] == ["waiting", "succeeded"]
    assert refunds.read_text() == "1042 250\n"
    (sayso.folder / "receipt.json").write_text(cy.get(f"/reviews/{question['id']}/receipt").text)
    (sayso.folder / "key.pem").write_text(sayso.output("audit", "key"))
    said = sayso.output("receipt", "verify", "receipt.json", "--key", "key.pem")
    assert all(words in said for words in ("by ben", "by cy", "The step refund ran on it"))


def test_answers_have_exactly_the_documented_fields(host, api):
    host(payer=single(Payment, pay))
    run = api.start("payer", PAYMENT)
    review = only(run)
    decided = ok(api.send_decision(review, "approve"))
    ok(api.get(f"/runs/{run['id']}?wait=60"))
    lists = ("/agents", "/reviews", "/effects", f"/runs/{run['id']}/history")
    answers = [run, review, decided, *(ok(api.get(path))["items"][0] for path in lists)]
    documented = re.findall(r"`\{([\w, ]+)\}`", (DOCS / "api.md").read_text())
    for answer in answers:
        assert set(answer) in [set(fields.split(", ")) for fields in documented]


def test_langgraphs_client_follows_the_first_agent_through_a_decision(sayso, token, refunds):
    sayso.start("serve")
    env = os.environ | {"SAYSO_URL": sayso.url, "SAYSO_TOKEN": token, "no_proxy": "127.0.0.1"}
    command = [sys.executable, "-uc", blocks("clients.md", "python")[0]]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as program:
        try:
            next(line for line in program.stdout if "__interrupt__" in line)
            api = sayso.api(token)
            api.answer(ok(api.get("/reviews"))["items"][0], True)
            assert "{'order': '1043', 'amount': 20}" in program.communicate(timeout=60)[0]
            assert refunds.read_text() == "1043 20\n"
        finally:
            program.kill()


def test_cron_and_a_webhook_start_one_run_for_each_event(host, site, bot, monkeypatch):
    host(news=single(News, lambda state: {}))
    token = bot.headers["Authorization"].split()[1]
    for name, value in {"SAYSO_URL": site, "SAYSO_TOKEN": token, "no_proxy": "127.0.0.1"}.items():
        monkeypatch.setenv(name, value)
    exec(blocks("clients.md", "python")[1], handler := {})
    for event in ("a", "a", "b"):
        subprocess.run(["bash", "-c", *blocks("clients.md", "sh")], check=True)
        handler["on_event"]({"id": event, "topic": event})
    assert sorted(run.input["topic"] for run in Run.objects.all()) == ["a", "b", "today"]
