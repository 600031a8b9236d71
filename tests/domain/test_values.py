import hashlib
import random

import pytest
import rfc8785

from approvals.domain import summaries, visible
from sayso_client.shared import schemas, validation, values


def test_a_digest_is_the_sha256_of_the_rfc8785_form():
    expected = hashlib.sha256('{"a":[1,"é"],"b":null}'.encode()).hexdigest()
    assert values.digest({"b": None, "a": [1, "é"]}) == expected


def test_a_digest_agrees_with_the_reference_writer_on_any_value():
    dice = random.Random(8785)
    letters = [*map(chr, range(0x82)), "é", "\u2028", "\ufb33", "\uffff", "😀"]

    def text(alphabet):
        return "".join(dice.choices(alphabet, k=dice.randrange(4))).lstrip("$")

    def made_up(depth):
        size, alphabet = dice.randrange(4), dice.choice([letters[:128], letters[-3:]])
        leaves = [None, True, False, dice.randint(-(2**52), 2**52), text(letters), 1.0, 1e21]
        if depth == 0 or dice.random() < 0.2:
            return dice.choice(leaves)
        if dice.random() < 0.3:
            return [made_up(depth - 1) for _ in range(size)]
        return {text(alphabet): made_up(depth - 1) for _ in range(size)}

    for value in (made_up(3) for _ in range(3_000)):
        assert values.digest(value) == hashlib.sha256(rfc8785.dumps(value)).hexdigest()


def test_values_that_differ_have_different_digests():
    distinct = [1, True, "1", 2**53, 2**53 + 1, str(2**53), {"$int": str(2**53)}, None, [], {}]
    assert len({values.digest(value) for value in distinct}) == len(distinct)


def test_a_decimal_step_is_checked_exactly():
    assert validation.fits(19.99, {"multipleOf": 0.01})
    assert not validation.fits(19.999, {"multipleOf": 0.01})


def test_a_pattern_may_use_the_unicode_classes_that_pydantic_allows():
    assert [validation.fits(text, {"pattern": r"^\p{L}+$"}) for text in ("é", "1")] == [True, False]


def test_a_remote_reference_is_not_fetched(openai):
    assert validation.fits(1, {"$ref": f"{openai.url}/schema"})
    assert openai.connections == 0


def test_a_recursive_schema_has_an_outline():
    tree = {"properties": {"child": {"$ref": "#"}, "n": {"type": ["integer", "null"]}}}
    assert schemas.outline(tree)["properties"]["n"] == {"type": "integer", "nullable": True}


@pytest.mark.parametrize("hidden", "\u202e\u200b\u3164\ufe0f\u034f\u2800\U000e0041\x00")
def test_a_hidden_character_is_named(hidden):
    assert visible.flat(f"a{hidden}b") == f"a[U+{ord(hidden):04X}]b"


def test_padding_is_counted_and_ordinary_text_is_left_alone():
    assert visible.flat("a" + "\n" * 50 + "b" + " " * 90 + "c") == "a[50 line breaks]b[90 blanks]c"
    assert list(visible.pieces("Tomás,\n\n    日本")) == [("Tomás,\n\n    日本", False)]


def test_a_summary_cannot_reach_into_objects_or_be_steered_by_an_argument():
    args = {"a": "{b}", "b": "secret"}
    assert summaries.fill("{a} {a.__class__}", args, None) == "{b} {a.__class__}"
