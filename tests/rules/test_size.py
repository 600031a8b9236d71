import pytest

from approvals.domain.message_codes import MessageCode
from approvals.domain.states import StepKind
from approvals.policy.conditions import Subject, Undecidable, outcomes

ARGS = {"note": "é€😀", "to": ["ñ", "b"], "size": 7, "code": "size(x)"}
CALL = Subject("bot", StepKind.TOOL, "pay", ARGS, "", lambda window: [])


@pytest.mark.parametrize(
    "condition",
    [
        "size(args.note) == 3",
        "args.note.size() == 3",
        "size(args.to) == 2 && size(args) == 4",
        "args.to.all(each, each.size () == 1)",
        "args.size == 7 && args.code == 'size(x)'",
    ],
)
def test_size_counts_characters_and_items(condition):
    assert outcomes(condition, CALL) == {True}


def test_the_size_of_a_number_is_left_to_a_person():
    with pytest.raises(Undecidable) as raised:
        outcomes("size(args.size) > 1", CALL)
    assert str(raised.value) == MessageCode.MIXED_TYPES
