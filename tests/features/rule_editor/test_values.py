"""The editor reads values as the step's own schema means them."""

import re

import pytest
from django import forms

from approvals.features.rule_editor.forms import RuleForm
from approvals.models import StoredRule
from approvals.policy.rule import Rule
from tests.gate.test_no_guesses import FROM_RECORDS, Case, chain, extract, load, settle
from tests.rules.test_values import MAJOR
from tests.support.rules import set_rules


def save_rule(browser, *clauses):
    form = {"name": "Limit", "then": "deny", "groups": "reviewers", "approvals": 1}
    form |= {f"editing-{number}": "any" for number in range(3)}
    for row, clause in enumerate(clauses):
        form |= dict(
            zip((f"operand-{row}", f"comparison-{row}", f"value-{row}"), clause, strict=True)
        )
    return browser.post("/rules/new/?agent=bot&kind=action&step=pay", form)


def test_the_editor_uses_a_posted_actions_own_schema(as_admin, bot):
    bot.ask_to_pay(100)
    save_rule(as_admin, ("args.amount", ">", "500.00"))
    assert [bot.ask_to_pay(cents)["status"] for cents in (600, 50001)] == ["pending", "rejected"]


def test_the_editor_reads_major_units(as_admin, bot):
    bot.ask(
        "pay", {"amount": "1.00"}, schema={"properties": {"amount": {**MAJOR, "type": "string"}}}
    )
    save_rule(as_admin, ("args.amount", ">", "500,50"))
    assert StoredRule.objects.get().rule.when == "args.amount > 500.5"


def test_the_editor_takes_only_real_currencies(as_admin, bot):
    bot.ask_to_pay(100)
    assert "such as EUR" in save_rule(as_admin, ("args.currency", "==", "euros")).text
    assert not StoredRule.objects.exists()


def test_the_agents_page_offers_a_node_as_a_source(host, api, as_admin, done):
    host(payer=chain(Case, extract, settle))
    load(FROM_RECORDS)
    api.start("payer", {})
    offer = as_admin.get("/agents/payer/").context["sources"]
    assert [name for name, _ in offer] == ["extract"]
    assert as_admin.get(offer[0][1]).context["form"]["source"].value() is True
    load(FROM_RECORDS + "steps: [{agent: payer, node: extract, source: true}]")
    assert as_admin.get("/agents/payer/").context["sources"] == []


def test_a_key_that_has_no_control_is_kept(db, monkeypatch):
    monkeypatch.delitem(RuleForm.base_fields, "browser_only")
    start = Rule.read({"name": "Limit", "agent": "bot", "action": "pay", "browser_only": True})
    typed = {"name": "Limit", "then": "review", "groups": ["reviewers"], "approvals": 2}
    form = RuleForm(typed, start=start)
    assert (form.is_valid(), form.rule.approvals, form.rule.browser_only) == (True, 2, True)


@pytest.mark.parametrize(
    ("terms", "is_open"),
    [
        ({}, False),
        ({"approvals": 2}, False),
        ({"bulk": False}, True),
        ({"dynamic": True}, True),
        ({"server": "bank"}, True),
    ],
)
def test_a_new_control_is_among_more_options_and_opens_them(as_admin, monkeypatch, terms, is_open):
    monkeypatch.setitem(RuleForm.base_fields, "server", forms.CharField(required=False))
    set_rules({"agent": "bot", "action": "pay", **terms})
    page = as_admin.get(f"/rules/{StoredRule.objects.get().pk}/").text
    fold = re.search(r"( open)?>\s*<summary>More options(.*?)</details>", page, re.DOTALL)
    assert (bool(fold[1]), 'name="server"' in fold[2]) == (is_open, True)
    names = re.findall(r'<(?:input type="(?:text|number)"|select|textarea) name="(\w+)"', page)
    assert len(names) == len(set(names))
