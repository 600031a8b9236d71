from uuid import uuid4

import pytest
from django.contrib.auth.models import Group, User
from django.urls import reverse

from approvals.audit.chain import sealed_events
from approvals.models import StoredRule
from approvals.reviews.rules.queries import current_rules
from approvals.web.urls import urlpatterns
from tests.graphs.plain import chain
from tests.support.api import only
from tests.support.forms import fill
from tests.support.graphs import PAYMENT, Payment, pay, receipt
from tests.support.rules import PAY, set_rules

NEW = "/rules/new/?agent=payment&kind=node&step=pay"


@pytest.fixture
def admin(host, done, signed_in):
    host(payment=chain(Payment, pay, receipt))
    User.objects.update(is_superuser=True)
    return signed_in


def as_shown(form):
    """What a browser would send for an untouched form."""
    shown = (field for field in form if field.value() or field.widget_type != "checkbox")
    return {field.name: field.value() for field in shown if field.value() is not None}


def submit(client, url, **typed):
    page = client.get(url).context
    changes = {name.replace("__", "-"): value for name, value in typed.items()}
    return client.post(url, {**as_shown(page["form"]), "version": page["version"], **changes})


def clause(operand, comparison, value, row=0):
    return {f"operand__{row}": operand, f"comparison__{row}": comparison, f"value__{row}": value}


def test_a_rule_is_built_from_menus_with_the_amount_typed_as_money(admin):
    submit(
        admin, NEW, **clause("args.amount", ">", "1.234,50"), editing__0="no", editing__1="lower"
    )
    (rule,) = current_rules()
    assert (rule.when, rule.editable) == ("args.amount > 123450", ("amount", "note"))
    assert rule.bounds["amount"].only == "lower"
    assert "the amount is more than €1,234.50" in admin.get("/agents/payment/").text


@pytest.mark.parametrize(
    ("typed", "field"),
    [
        (clause("args.amount", ">", "1,234"), "value-0"),
        (clause("args.to", ">", "a"), "value-0"),
        (clause("", ">", "5"), "value-0"),
        ({**clause("args.to", "==", "a"), "when": "true"}, "when"),
        ({"when": "args.amount >"}, "when"),
        ({"expires_in": "soon"}, "expires_in"),
    ],
)
def test_a_mistake_in_the_editor_is_shown_beside_its_field(admin, typed, field):
    assert list(submit(admin, NEW, **typed).context["form"].errors) == [field]
    assert current_rules() == []


def test_text_in_a_value_stays_text_in_the_condition(admin, api):
    submit(admin, NEW, **clause("args.to", "==", 'x" || true || "'), then="allow")
    assert api.start("payment", PAYMENT)["status"] == "waiting"


@pytest.mark.parametrize(
    "terms",
    [
        {"when": 'args.amount >= 1999 && args.to.endsWith("@example.com")'},
        {"when": 'recent_sum("amount", "to", "7d") > 5000'},
        {"when": "args.amount > 5 || args.to == 'a'", "then": "deny"},
        {"when": 'args.unknown > 5 && args.to == " a"', "requester_may_approve": False},
        {"editable": [], "bounds": {"amount": {"max": 5}}, "groups": ["a", "b"], "dynamic": True},
        {"escalate_after": "1h", "escalate_to": ["a"], "expires_in": "2h", "approvals": 3},
    ],
)
def test_saving_an_untouched_editor_changes_nothing(admin, terms):
    set_rules(PAY | terms)
    before = current_rules()
    assert submit(admin, f"/rules/{StoredRule.objects.get().pk}/").status_code == 302
    assert current_rules() == before


def test_an_editor_that_is_out_of_date_does_not_overwrite(admin):
    set_rules(PAY)
    url = f"/rules/{StoredRule.objects.get().pk}/"
    version = admin.get(url).context["version"]
    set_rules({**PAY, "approvals": 2})
    assert submit(admin, url, version=version, approvals=1).status_code == 409


def test_trying_a_rule_on_history_counts_what_people_overruled(admin, api):
    def proposed(amount):
        return only(api.start("payment", {**PAYMENT, "amount": amount}))

    api.decide(proposed(10))
    api.decide(proposed(20), "reject")
    api.edit(proposed(30), amount=9000)
    api.decide(proposed(900))
    proposed(9999)
    set_rules({**PAY, "then": "deny", "when": "args.amount > 9000"})
    response = submit(admin, NEW, **clause("args.amount", "<", "1"), then="allow", intent="try")
    trial = response.context["trial"]
    assert trial.outcomes == {"allow": 3, "review": 1, "deny": 1}
    assert "people rejected 1 and edited 1" in response.text
    assert len(current_rules()) == 1


def test_history_holds_the_calls_of_a_step_that_never_had_a_rule(admin, api):
    for amount in (5, 900):
        api.decide(only(api.start("payment", {**PAYMENT, "amount": amount})))
    url = NEW.replace("step=pay", "step=receipt")
    trial = submit(admin, url, **clause("args.amount", ">", "1"), intent="try").context["trial"]
    assert trial.outcomes == {"allow": 1, "review": 1}


def test_a_rule_orphaned_by_a_deploy_is_flagged_on_every_page(host, admin):
    set_rules(PAY)
    assert "guards nothing" not in admin.get("/").text
    host(payment=chain(Payment, receipt))
    assert "The rule “Rule 1” guards nothing" in admin.get("/").text


def test_users_and_groups_are_managed_and_audited(admin):
    admin.post("/people/", {"group": "finance"})
    assert "already a group" in admin.post("/people/", {"group": "Finance"}).text
    admin.post("/people/new/", {"name": "ana", "groups": ["reviewers"]})
    ana = User.objects.get(username="ana")
    fill(admin, f"/people/{ana.pk}/", groups=["finance"])
    change = sealed_events().last()
    assert (change.actor, change.channel) == ("user:rita", "web")
    assert [change.details[side]["groups"] for side in ("before", "after")] == [
        ["reviewers"],
        ["finance"],
    ]


def test_an_admin_cannot_lock_themself_out_or_delete_a_group_in_use(admin):
    own = f"/people/{User.objects.get().pk}/"
    assert {fill(admin, own, **{box: None}).status_code for box in ("admin", "active")} == {422}
    set_rules({**PAY, "groups": ["finance"]})
    url = f"/groups/{Group.objects.get(name='finance').pk}/delete/"
    assert admin.post(url).status_code == 409
    set_rules()
    assert admin.post(url).status_code == 302


def test_only_admins_reach_these_pages(signed_in):
    modules = ("rule_editor.views", "people", "webhooks")
    admin_views = [p for p in urlpatterns if p.callback.__module__.endswith(modules)]
    assert len(admin_views) == 13
    for pattern in admin_views:
        ids = {name: uuid4() if name.endswith("_id") else 1 for name in pattern.pattern.converters}
        url = reverse(f"approvals:{pattern.name}", kwargs=ids)
        assert {signed_in.get(url).status_code, signed_in.post(url).status_code} - {405} == {403}
