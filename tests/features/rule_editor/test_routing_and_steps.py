"""The policy's keys in the rule editor, in pasted tables and in the rule file."""

import pytest
from django.core.management import call_command

from approvals.features.rule_editor.route_tables import read_table
from approvals.models import StoredRule
from tests.policy.conftest import company as company
from tests.policy.parts import TABLE

FILE = """\
rules:
- name: Budget holder
  agent: bot
  action: pay
  route:
    by: cost_centre
    to:
      CC-ENG:
      - eng
      '010':
      - ops
  stage: 2
  confirm: passkey
"""
STEPS = """\
steps:
- agent: bot
  action: pay
  summary: Pay {amount}
"""


@pytest.mark.parametrize(
    "text",
    [
        "CC-ENG\teng\nCC-OPS\tops",
        "\ufeffCost centre\tGroup\r\nCC-ENG\tENG\t\r\n\r\nCC-OPS\t ops \r\n",
        'CC-ENG;"eng"\nCC-OPS, ops\ncc-ops,OPS',
    ],
)
def test_a_table_is_read_as_people_paste_it(text):
    assert read_table(text, "cost_centre", ["eng", "ops"]) == TABLE


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("CC-ENG\tenng", "Line 1: there is no group named “enng”"),
        ('"Sales\nEMEA"\teng', "Line 1: a cell goes on in the next line"),
        ("CC-ENG\teng\nCC-OPS ops", "Line 2: give a value and then its group"),
        ("CC-ENG\teng\ncc-eng\tops", "Lines 1 and 2"),
    ],
)
def test_a_doubtful_table_is_refused_by_line(text, why):
    with pytest.raises(ValueError, match=why):
        read_table(text, "cost_centre", ["eng", "ops"])


def test_the_editor_tries_a_table_on_history_and_saves_it(company, as_admin):
    for centre in ("CC-ENG", "cc-eng", "CC-HR"):
        company.ask(600, centre)
    url = "/rules/new/?agent=bot&kind=action&step=pay"
    form = {"name": "Routed", "then": "review", "groups": "controllers", "approvals": 1}
    form |= {"stage": 2, "confirm": "passkey", "editing-0": "any", "editing-1": "any"}
    form |= {"route_by": "Cost centre", "route": "CC-ENG\teng\r\nCC-OPS\tops\r\n"}
    tried = as_admin.post(url, form | {"intent": "try"}).text
    for words in (
        "2 would go to eng.",
        "Not in the table: CC-HR.",
        "In 3 of the 3",
        "3 would take",
    ):
        assert words in tried
    assert "Say which field" in as_admin.post(url, form | {"route_by": ""}).text
    assert as_admin.post(url, form).status_code == 302
    saved = StoredRule.objects.get(name="Routed")
    assert saved.definition["route"] == {"by": "cost_centre", "to": TABLE}
    assert (
        as_admin.get(f"/rules/{saved.pk}/").context["form"]["route"].value().split()
        == form["route"].split()
    )


def test_a_file_without_steps_leaves_them_alone(bot, tmp_path, capsys):
    def after(text):
        (path := tmp_path / "rules.yaml").write_text(text)
        call_command("rules", "import", str(path))
        capsys.readouterr()
        call_command("rules", "export")
        return capsys.readouterr().out

    assert after(FILE + STEPS) == after(FILE) == FILE + STEPS
    assert after(f"{FILE}steps: []") == FILE
