import io

import pytest
from django.core.management import CommandError, call_command

from approvals.audit.chain import sealed_events
from approvals.domain.errors import Refusal
from approvals.policy.file import read_file, write_rules
from approvals.policy.sentences import sentence

FILE = """\
rules:
  - name: Large payments
    agent: payment
    node: pay
    when: args.amount > 50000
    groups: [finance]
    approvals: 2
    editable: [amount]
    expires_in: 4h
"""


@pytest.fixture
def rules(restart, tmp_path):
    """Runs `sayso rules`, importing `text` if given, and gives all that it printed."""

    def run(text=None):
        (tmp_path / "rules.yaml").write_bytes(
            text if isinstance(text, bytes) else (text or "").encode()
        )
        arguments = ["export"] if text is None else ["import", tmp_path / "rules.yaml"]
        call_command("rules", *arguments, stdout=(output := io.StringIO()), stderr=output)
        return output.getvalue()

    return run


def test_an_import_is_exported_the_same_and_audited_once(rules):
    assert "Nobody can satisfy this rule: it needs 2 from finance" in rules(FILE)
    assert read_file(rules()).rules == read_file(FILE).rules
    rules(rules())
    rules(FILE.replace("4h", "1h"))
    rules("rules: []")
    changes = [event.details for event in sealed_events().filter(action="rule.changed")]
    times = [[side and side["expires_in"] for side in (c["before"], c["after"])] for c in changes]
    assert times == [[None, "4h"], ["4h", "1h"], ["1h", None]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("node: pay", "node: pya", "no node named pya. The nearest: pay"),
        ("node: pay", "tool: pay", "no tool named pay"),
        ("agent: payment", "agent: Payment", "Did you mean payment"),
        ("agent: payment", "agent: \uff50ayment.", "Did you mean payment"),
        ("agent: payment", "agent: nested_payment", "nearest: child/pay"),
    ],
)
def test_a_step_that_the_agent_lacks_is_refused_and_nothing_changes(rules, old, new, message):
    rules(FILE)
    with pytest.raises(CommandError, match=message):
        rules("rules:\n  - {agent: tools, tool: transfer}\n" + FILE[7:].replace(old, new))
    assert read_file(rules()).rules == read_file(FILE).rules


def test_a_dynamic_step_is_taken_and_an_unloaded_agent_is_a_warning(rules):
    assert "Imported 1 rule" in rules(FILE.replace("node: pay", "node: later\n    dynamic: yes"))
    assert "is not loaded" in rules(FILE.replace("payment\n", "future\n"))


@pytest.mark.parametrize(
    "saved",
    [
        ("\ufeff" + FILE).encode(),
        FILE.replace("\n", "\r\n").encode(),
        FILE.encode("utf-16"),
        FILE.replace("groups: [finance]", "Groups: finance\n    then: Review").encode(),
        FILE.replace("approvals: 2", 'approvals: "02"').encode(),
    ],
    ids=["BOM", "CRLF", "UTF-16", "case", "quoted"],
)
def test_a_file_as_people_save_it_reads_the_same(rules, saved):
    rules(saved)
    assert read_file(rules()).rules == read_file(FILE).rules


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "approvals:",
            "aprovals:",
            "line 7: aprovals: There is no such key. Did you mean approvals",
        ),
        (
            "approvals: 2",
            "approvals: 2\n    approvals: 1",
            "line 8: The key approvals is given twice",
        ),
        ("approvals: 2", "approvals: 0", "line 7: approvals"),
        ("agent: payment", "agent: *", 'line 3: .*Write \\* as "\\*"'),
        ("args.amount > 50000", "!has(args.memo)", "line 5: .*must be in quotes"),
        ("args.amount > 50000", "", "line 5: when: This needs a value"),
        ("50000", "50,000", "line 5: when: This condition cannot be read"),
        ("4h", "4", "line 9: expires_in: .*like 30m"),
        ("4h", "3M", "minutes or months"),
        ("[finance]", "[]", "line 6: groups: This needs a value"),
        ("node: pay", "node: pay\n    tool: pay", "exactly one of"),
        ("node: pay", "node: pay\u200b", "cannot be seen"),
        ("rules:", "rule:", "the key rules"),
        (FILE, "", "the key rules"),
        (FILE, FILE + FILE[7:], "line 10: .*named twice"),
        (FILE, "rules: " + "[" * 5000, "nested too deeply"),
    ],
    ids=range(16),
)
def test_a_mistake_is_named_with_its_line(old, new, message):
    with pytest.raises(Refusal, match=message):
        read_file(FILE.replace(old, new))


def test_yaml_s_own_guesses_do_not_apply():
    (rule,) = read_file(
        "rules:\n- {name: 010, agent: 'null', tool: on, groups: [no], when: true}"
    ).rules
    assert (rule.name, rule.agent, rule.tool, rule.groups) == ("010", "null", "on", ("no",))
    assert read_file(write_rules([rule])).rules == [rule]


def test_a_rule_reads_as_a_sentence():
    schema = {"properties": {"amount": {"type": "integer", "x-money": {"currency": "EUR"}}}}
    assert sentence(read_file(FILE).rules[0], schema) == (
        "When the payment agent reaches pay and the amount is more than €500.00, 2 people from "
        "finance must approve. Whoever asked for it may not. They may edit only amount. "
        "It is rejected if undecided after 4 hours."
    )
