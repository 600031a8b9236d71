"""Schemas as pydantic, Zod and older drafts write them."""

from datetime import UTC, datetime, time, timedelta

import pytest

from sayso_client import dialects
from sayso_client.shared import schemas, secrets, validation
from sayso_client.shared.annotations import schema_of
from sayso_client.shared.values import jsonable
from tests.support.api import ok, problems

DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
PAIR = {"type": "array", "items": [{"type": "string"}, {"type": "integer"}]}
BY_LETTER = {"patternProperties": {r"^\p{L}+$": {"type": "integer"}}}


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"pattern": r"^\p{L}+$"}, "é", "1"),
        ({"pattern": "^[A-Z]{3}$"}, "EUR", "EUR\n"),
        ({"pattern": r"^(a$|[$]\$$)"}, "$$", "a\n"),
        ({"pattern": r"(?m)^a$"}, "a\nb", "ab"),
        ({"pattern": r"^[\u{1F600}-\u{1F64F}]\x{21}$"}, "😀!", "u!"),
        (BY_LETTER, {"é": 1, "1": "x"}, {"é": "x"}),
        (BY_LETTER | {"additionalProperties": False}, {"é": 1}, {"é\n": 1}),
        (BY_LETTER | {"unevaluatedProperties": False}, {"é": 1}, {"1": 1}),
        (DRAFT_7 | PAIR, ["a", 1, None], [1, "a"]),
        (PAIR | {"additionalItems": False}, ["a", 1], ["a", 1, None]),
        ({"items": [{"type": "string"}, {"$ref": "#/items/0"}]}, ["a", "b"], ["a", 1]),
        ({"dependencies": {"iban": ["bic"]}}, {"iban": 1, "bic": 2}, {"iban": 1}),
        ({"dependencies": {"a": {"required": ["b"]}}}, {"b": 1}, {"a": 1}),
        ({"minimum": 0, "exclusiveMinimum": True}, 0.5, 0),
        ({"maximum": 5, "exclusiveMaximum": False}, 5, 6),
        ({"items": {"$ref": "#n"}, "definitions": {"n": {"$id": "#n", "minimum": 1}}}, [1], [0]),
        ({"items": DRAFT_7 | {"multipleOf": 0.01}}, [19.99], [19.999]),
        ({"format": "date-time"}, "2026-02-28T10:00:00Z", "2026-02-30T10:00:00Z"),
        ({"format": "date-time"}, "2026-02-28t10:00:00.5+01:00", "2026-02-28"),
        ({"format": "time"}, "10:00:00Z", "25:00:00"),
        ({"format": "duration"}, "P1DT2H", "soon"),
        ({"format": "uri"}, "https://example.com/a", "example dot com"),
    ],
    ids=str,
)
def test_a_valid_schema_is_used_and_means_what_it_says(schema, good, bad):
    assert validation.usable(schema) == schema
    assert (validation.fits(good, schema), validation.fits(bad, schema)) == (True, False)


@pytest.mark.parametrize("schema", [{"pattern": "("}, {"items": [1]}, {"type": "money"}])
def test_a_malformed_schema_is_not_used(schema):
    assert validation.usable(schema) is None


@pytest.mark.parametrize("pattern", ["(?au)x", "(" * 3_000 + ")" * 3_000], ids=["flags", "deep"])
def test_a_pattern_that_cannot_be_compiled_is_malformed(pattern):
    assert validation.usable({"pattern": pattern}) is None


@pytest.mark.parametrize(
    "value", [datetime.now(UTC), datetime.now(UTC).replace(tzinfo=None), time(9), timedelta(-1, 5)]
)
def test_a_python_value_fits_the_format_of_its_own_type(value):
    assert validation.fits(jsonable(value), schema_of(type(value)))


def test_a_secret_in_an_old_tuple_is_masked():
    schema = {"items": [{"type": "string"}, {"format": "password"}]}
    assert secrets.masked(["me", "hunter2"], schema) == ["me", secrets.MASK]


@pytest.mark.parametrize("pair", [["a", 1], [{"a": 1}, {"b": 2}]])
def test_an_old_tuple_is_shown_and_its_edit_is_checked(bot, api, signed_in, pair):
    parts = {"type": "array", "items": [*map(schemas.infer, pair)]}
    review = bot.ask("pay", {"pair": pair}, schema=DRAFT_7 | {"properties": {"pair": parts}})
    page = signed_in.get(f"/reviews/{review['id']}/")
    assert (page.status_code, "Remove this item" in page.text) == (200, False)
    refusal = api.send_decision(review, "edit", args={"pair": [pair[0], "x"]})
    assert list(problems(refusal)) == ["args.pair.1"]
    ok(api.send_decision(review, "edit", args={"pair": [*pair, 3]}))


def branch(kind, **fields):
    return {"properties": {"type": kind, **fields}}


@pytest.mark.parametrize(("pattern", "has_form"), [(r"^\p{L}+$", True), ("(", False)])
@pytest.mark.parametrize("reject", [{"const": "reject"}, {"enum": ["reject"]}])
def test_a_call_s_allowed_decisions_hold_whatever_its_schema(pattern, has_form, reject):
    args = {"properties": {"name": {"pattern": pattern}}}
    edit = branch({"const": "edit"}, edited_action={"properties": {"args": args}})
    call = {"type": "tool_approval", "name": "pay", "args": {"name": "é"}}
    _, (request,) = dialects.read(call, {"oneOf": [edit, branch(reject), True]})
    assert (request.allowed, request.schema is not None) == (["edit", "reject"], has_form)


def test_each_call_in_a_batch_keeps_its_own_allowed_decisions():
    lists = [["reject"], ["approve"], [], ["escalate"]]
    payload = {
        "action_requests": [{"name": "pay", "args": {}}] * len(lists),
        "review_configs": [{"action_name": "pay", "allowed_decisions": each} for each in lists],
    }
    allowed = [request.allowed for request in dialects.read(payload, None)[1]]
    assert allowed == [["reject"], ["approve"], ["reject"], ["reject"]]
