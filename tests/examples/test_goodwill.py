import pytest

from approvals.examples import ledger
from tests.support.api import only

COMPLAINT = {"customer": "Amara", "notes": "the parcel came late", "amount": 15}


@pytest.mark.parametrize(("approved", "paid"), [(True, [1250]), (False, [])])
def test_it_pays_what_the_answer_says(load, api, approved, paid):
    load("goodwill")
    question = only(api.start("goodwill", COMPLAINT))
    assert api.answer(question, {"approved": approved, "amount": 12.5})["status"] == "succeeded"
    assert [each["amount"] for each in ledger.payouts()] == paid
