"""Where a value came from, as plain code works it out."""

import pytest

from approvals.domain import visible
from approvals.domain.evidence import checks, literals, messages, tracing
from approvals.domain.evidence.leaves import leaves_of
from approvals.domain.summaries import label_for
from tests.evidence.parts import OURS, agent_says, person, result

CENTS = {"properties": {"amount": {"type": "integer", "x-money": {"currency": "EUR"}}}}


def traced(args, said, schema=None):
    return tracing.trace(args, schema, list(tracing.sources_in(messages.read(said))))


def warnings(args, said, known=(), hosts=()):
    found = checks.findings(list(leaves_of(args)), traced(args, said), known, hosts)
    return {each["code"] for each in found} - {"new"}


@pytest.mark.parametrize(
    ("value", "said", "origin"),
    [
        ("GV1N64", result("get", {"id": "GV1N64"}), "record"),
        ("card_77", result("get", {"cards": {"card_77": {"brand": "visa"}}}), "record"),
        ("GV1N64", result("get", "{'ids': ['GV1N64']}"), "record"),
        (1042, result("get", {"id": "1042"}), "record"),
        ("GV1N64", result("get", {"id": "GV1N64"}, id="GV1N64"), "none"),
        ("GV1N64", person("It is gv1n64.") + result("get", {"id": "GV1N64"}, id="GV1N64"), "input"),
        ("GV1N64", result("read", "Cancel GV1N64, please"), "text"),
        ("GV1N64", result("read", {"body": "Cancel GV1N64, please"}), "text"),
        ("GV1N64", agent_says("I will cancel GV1N64"), "none"),
        ("GV1N64", person("It is XGV1N64 or GV1N645 or GV1N64-2"), "none"),
        ("1042", person("Order 10425, or 3.1042"), "none"),
        ("ann@example.com", person("Write to joann@example.com or ann@example.com.au"), "none"),
        ("ann@example.com", person("Write to <Ann@Example.com>."), "input"),
        (OURS, person("Use de89 3704 0044 0532 0130 00."), "input"),
        ("#W2378156", person("It is order W2378156."), "input"),
        ("W2378156", result("get", {"id": "#W2378156"}), "record"),
        ("E20417", person("社員番号E20417の給与"), "input"),
        ("ann@example.jp", person("通知はann@example.jpまで"), "input"),
        ("L1002", result("get", "{'id': 'L1002', 'due': Decimal('12.50')}"), "record"),
        ("L1002", result("get", "Line(id='L1002', state=<State.ON: 'on'>)"), "record"),
        ("L1002", result("get", "id='L1002' since=datetime.date(2024, 1, 1)"), "record"),
        ("L1002", result("get", "Mail(to='a', text=\"x' id='L1002\")"), "text"),
        ("L1002", result("get", "id='L1002'"), "text"),
        (OURS, result("get", {"error": "Closed", "iban": OURS}), "text"),
        (OURS, result("get", {"error": None, "iban": OURS}), "record"),
        (OURS, result("read", {"subject": "New account", "body": OURS}), "text"),
        (OURS, result("save_vendor", "ok", iban=OURS) + result("get", {"iban": OURS}), "none"),
        (OURS, result("get", {"iban": OURS}) + result("save_vendor", "ok", iban=OURS), "record"),
        (OURS, result("check", "ok", iban=OURS) + result("get", {"iban": OURS}), "none"),
        ("DE89 3704 0044 0532 0130 00", result("get", {"iban": OURS}), "record"),
    ],
)
def test_a_value_has_the_origin_that_the_docs_give(value, said, origin):
    assert traced({"id": value}, said)["values"]["/id"]["origin"] == origin


@pytest.mark.parametrize("written", ["€129.00", "129,00 €", "EUR 129", "12900"])
def test_an_amount_is_found_however_it_is_written(written):
    entry = traced({"amount": 12900}, person(f"Refund {written} now"), CENTS)["values"]["/amount"]
    assert (entry["origin"], entry["passage"][1] in written) == ("input", True)


def test_anthropics_format_reads_like_openais():
    call = {"type": "tool_use", "id": "1", "name": "get", "input": {}}
    answer = {"type": "tool_result", "tool_use_id": "1", "content": '{"id": "GV1N64"}'}
    said = [{"role": "assistant", "content": [call]}, {"role": "user", "content": [answer]}]
    entry = traced({"id": "GV1N64"}, said)["values"]["/id"]
    assert (entry["origin"], entry["source"]) == ("record", "get")


def test_openais_responses_read_like_its_chats():
    call = {"type": "function_call", "call_id": "1", "name": "get", "arguments": "{}"}
    answer = {"type": "function_call_output", "call_id": "1", "output": '{"id": "GV1N64"}'}
    entry = traced({"id": "GV1N64"}, [call, answer])["values"]["/id"]
    assert (entry["origin"], entry["source"]) == ("record", "get")


@pytest.mark.parametrize("text", ["[__import__('os').getpid()]", "a=b c=d", "{**x}", "[1] and so"])
def test_text_that_only_looks_like_an_object_stays_text(text):
    assert literals.structured(text) == text


def test_a_passage_is_cut_between_words():
    said = person("Something " * 50 + "is GV1N64 and " + "something " * 50)
    before, _, after = traced({"id": "GV1N64"}, said)["values"]["/id"]["passage"]
    assert (before.split()[0], after.split()[-1]) == ("…Something", "something…")


def test_only_what_identifies_something_gets_a_warning():
    quiet = {"amount": 431.5, "date": "2031-05-20", "reason": "It broke", "seats": 3, "rush": True}
    assert warnings(quiet, person("Hello")) == set()
    for name, value in [
        ("payment_id", "card_77"),
        ("sort_code", "12-34-56"),
        ("Kontonummer", "0532013000"),
        ("to", "a@b.example"),
        ("u", "https://b.example"),
    ]:
        assert warnings({name: value}, person("Hello")) == {"none"}


def test_wrong_check_digits_are_named_wherever_the_account_came_from():
    wrong = OURS[:-1] + "1"
    assert warnings({"iban": wrong}, result("get", {"iban": wrong})) == {"check_digits"}
    assert warnings({"iban": OURS}, result("get", {"iban": OURS})) == set()


@pytest.mark.parametrize(
    ("domain", "is_warned"),
    [
        ("acme", False),
        ("acne", True),
        ("acmes", True),
        ("amce", True),
        ("acrne", True),
        ("bolt", False),
    ],
)
def test_a_domain_that_is_one_letter_from_a_known_one_is_named(domain, is_warned):
    to = f"ann@{domain}.example"
    found = warnings({"to": to}, person(to), hosts={"acme.example"})
    assert found == ({"lookalike"} if is_warned else set())


@pytest.mark.parametrize("to", ["ann@acne.example", "https://acne.example/pay"])
def test_an_email_does_not_vouch_for_the_domain_that_it_came_from(to):
    mail = {"from": "ann@acne.example", "subject": "Hello", "body": "See https://acne.example/pay"}
    said = result("get_vendor", {"email": "ann@acme.example"}) + result("read", mail)
    assert "lookalike" in warnings({"to": to}, said)
    assert "lookalike" not in warnings({"to": to}, result("read", mail))
    assert warnings({"to": "ann@acme.example"}, said) == set()


@pytest.mark.parametrize(
    ("written", "is_default"),
    [
        ({}, True),
        ({"lines": [{}]}, True),
        ({"lines": [{"order_id": "a"}]}, False),
        ({"lines": [{"orderId": "A-1234"}]}, False),
        ({"rows": [{"order_id": "A-1234"}]}, False),
        ({"lines": "A-1234"}, False),
        (None, False),
    ],
)
def test_only_what_the_model_left_out_is_the_step_s_own_default(written, is_default):
    found = tracing.trace({"lines": [{"order_id": "A-1234"}]}, None, [], written=written)
    assert found["values"]["/lines/0/order_id"].get("is_default", False) == is_default


def test_past_its_limit_nothing_is_traced():
    assert traced({"ids": list(range(tracing.MOST_VALUES + 1))}, person("Hello")) == {}


@pytest.mark.parametrize(
    ("text", "marks"),
    [
        ("Pay \u0410cme", ["mixed alphabets: \u0410"]),
        ("Москва Ltd", []),
        ("José, 東京のPC", []),
        ("März.pdf", []),
    ],
)
def test_a_word_that_mixes_alphabets_is_marked(text, marks):
    pieces = list(visible.pieces(text))
    assert [piece for piece, is_mark in pieces if is_mark] == marks
    assert "".join(piece for piece, is_mark in pieces if not is_mark) == text


def test_a_title_never_hides_a_fields_name():
    assert label_for("delete_all", {"title": "Dry run"}) == "Dry run (delete_all)"
    assert label_for("delete_all", {"title": "Delete All"}) == "Delete all"
    assert label_for("orderId", {"title": "Orderid"}) == "Order ID"
