import base64
import json
import random
import unicodedata
from urllib.parse import quote, quote_plus

import pytest

from approvals.domain.errors import Invalid
from approvals.features.erasure.matching import MARK, Needle

NAME = "Zoë Straßer"


@pytest.mark.parametrize(
    "written",
    [
        NAME,
        "ZOË STRASSER",
        "zoe strasser",
        unicodedata.normalize("NFD", NAME),
        "Zoë\r\n  Straßer",
        "Zoë\u00a0Stra\u200bßer",
        quote(NAME),
        quote_plus(NAME),
        "Zo&euml;&nbsp;Stra&#223;er",
        json.dumps(NAME)[1:-1],
        json.dumps(json.dumps("Zoë\nStraßer"))[3:-3],
        base64.b64encode(f"Dear {NAME}, hello".encode()).decode(),
        base64.encodebytes(f"{'Hello. ' * 30}{NAME}".encode()).decode().strip(),
    ],
)
def test_it_is_found_however_it_was_written(written):
    text = f"For {written}, and Zoë Smith"
    assert Needle(NAME).is_in(json.dumps(text))
    assert Needle(NAME).struck(text) == f"For {MARK}, and Zoë Smith"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("DE89 3704 0044 0532 0130 00", "de89370400440532013000"),
        ("+34 612 345 678", "+346123456 78"),
        ("SØREN Łukasz Weiß", "Soren Lukasz Weiss"),
        ("Siobhán O\u2019Brien\u2013Ash", "Siobhan O'Brien-Ash"),
    ],
)
def test_either_spelling_finds_the_other(one, other):
    assert Needle(one).struck(f"To {other}.") == Needle(other).struck(f"To {one}.") == f"To {MARK}."


def test_a_name_is_not_found_across_two_words():
    assert not Needle("Anna").is_in("Jan Nash")


def test_keys_go_too_and_none_is_lost():
    assert Needle("jane").struck({"Jane": 1, "JANE": 2, "C:\\nancy": 3}) == {
        MARK: 1,
        f"{MARK} 1": 2,
        "C:\\nancy": 3,
    }
    assert Needle("nancy").struck("C:\\nancy") == f"C:\\{MARK}"


def test_a_number_goes_but_not_as_an_amount_nor_from_within_a_digest():
    given = {"phone": 44123456, "amount": 123456, "total": "123456.00", "key": "123456" + "a" * 58}
    assert Needle("123456").struck(given) == given | {"phone": MARK}


@pytest.mark.parametrize(
    "text", ["", "  ", "Ann", "a b c", "12345", "@.-_!?", "\u200b" * 9, "x" * 501]
)
def test_what_would_match_too_much_is_refused(text):
    with pytest.raises(Invalid):
        Needle(text)


def test_a_short_chinese_name_is_enough():
    assert Needle("王明").struck("给王明退款") == f"给{MARK}退款"


def test_nothing_is_left_of_it_and_nothing_else_goes():
    rng, needle = random.Random(3), Needle("Anß b")
    parts = [
        "a",
        "A",
        "n",
        "ß",
        "SS",
        " ",
        "\n",
        "b",
        "\\",
        "\\n",
        "%20",
        "%ff",
        "&szlig;",
        "&",
        "+",
        "\\ud83d",
        "\u0301",
        "ﬃ",
        "anss b",
        "\\u00DF",
    ]
    for _ in range(3_000):
        text = "".join(rng.choices(parts, k=rng.randrange(12)))
        left = needle.struck(text)
        assert (needle.is_in(left), left != text) == (False, needle.is_in(text)), text
