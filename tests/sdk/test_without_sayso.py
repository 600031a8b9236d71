import subprocess
import sys

import pytest
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from approvals.domain.errors import Invalid
from approvals.sdk import Money, NotDone, idempotency_key, irreversible
from tests.graphs.plain import chain
from tests.support.graphs import PAYMENT, Payment, pay, react, receipt, transfer, transfers

CONFIG = {"configurable": {"thread_id": "1"}}


def paused(graph, graph_input):
    graph = graph.copy({"checkpointer": InMemorySaver()})
    (pause,) = graph.invoke(graph_input, CONFIG, version="v2").interrupts
    return pause.value, lambda answer: graph.invoke(Command(resume={pause.id: answer}), CONFIG)


def edit(name, **args):
    return {"type": "edit", "edited_action": {"name": name, "args": args}}


def test_a_tool_pauses_with_langchain_s_per_call_payload(done):
    payload, resume = paused(react(transfer), transfers(900))
    assert payload == {
        "type": "tool_approval",
        "tool_call_id": "call_0",
        "name": "transfer",
        "args": PAYMENT,
        "description": "Pay €9.00 to acct-1",
    }
    assert done() == []
    resume({"type": "approve"})
    assert done() == [{"paid": 900, "to": "acct-1"}]


@pytest.mark.parametrize(
    ("answer", "content", "paid"),
    [
        (edit("transfer", to="x", amount=7), "Result: sent 7 to x", [7]),
        ({"type": "reject", "message": "No"}, "Reason: No", []),
        ({"type": "respond", "message": "Paid by hand"}, "Paid by hand", []),
    ],
)
def test_a_tool_obeys_that_format_s_answers(done, answer, content, paid):
    _, resume = paused(react(transfer), transfers(900))
    assert resume(answer)["messages"][2].content.endswith(content)
    assert [line["paid"] for line in done()] == paid


def test_a_node_s_edit_reaches_later_nodes(done):
    _, resume = paused(chain(Payment, pay, receipt), PAYMENT)
    resume(edit("pay", to="x", amount=7))
    assert done() == [{"paid": 7, "to": "x"}, {"receipt": 7, "to": "x"}]


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        ({"type": "reject"}, NotDone),
        ("yes", ValueError),
        (True, ValueError),
        (edit("another_step", to="x", amount=7), ValueError),
        (edit("pay", to="x", amount=-7), Invalid),
    ],
)
def test_anything_but_an_approval_runs_nothing(done, answer, error):
    _, resume = paused(chain(Payment, pay, receipt), PAYMENT)
    with pytest.raises(error):
        resume(answer)
    assert done() == []


def test_outside_a_graph_a_step_refuses_to_run(done):
    with pytest.raises(RuntimeError, match="only inside a graph"):
        transfer.invoke(PAYMENT)
    with pytest.raises(RuntimeError, match="only inside a graph"):
        pay(PAYMENT)
    with pytest.raises(RuntimeError, match="only inside an irreversible step"):
        idempotency_key()
    assert done() == []


def test_mistakes_in_a_declaration_are_explained_on_import():
    def send(to: str, amount: int):
        """Send money."""

    with pytest.raises(TypeError, match="above @tool"):
        irreversible(send)
    with pytest.raises(TypeError, match="no argument 'amout'"):
        irreversible(summary="Pay {amout}")(tool(send))
    with pytest.raises(TypeError, match="takes keywords"):
        irreversible("Pay {amount}")
    with pytest.raises(ValueError, match="currency code"):
        Money("euros")


def test_the_sdk_does_not_import_django():
    program = "import sys, approvals.sdk; sys.exit('django' in sys.modules)"
    # With no environment, or coverage would start its Django plugin there.
    assert subprocess.run([sys.executable, "-c", program], env={}).returncode == 0
