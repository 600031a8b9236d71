"""Contract tests: each private part of LangGraph that Sayso relies on, by name."""

import dataclasses
import inspect

import pytest
from langchain_core.runnables.retry import RunnableRetry
from langchain_core.tools import BaseTool
from langgraph._internal import _constants
from langgraph._internal._scratchpad import PregelScratchpad
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.prebuilt import ToolNode, tool_node
from langgraph.pregel import _checkpoint
from langgraph.pregel._loop import PregelLoop
from langgraph.pregel._read import PregelNode
from langgraph.types import Command, interrupt

from approvals.runtime import internals, invoking  # noqa: F401 (invoking installs the hooks)
from approvals.sdk.state import is_send_worker
from tests.graphs import plain
from tests.support.graphs import PAYMENT, Log, fan_out, single

CONFIG = {"configurable": {"thread_id": "1"}}


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (_constants, "CONFIG_KEY_CHECKPOINTER"),
        (_constants, "CONFIG_KEY_CHECKPOINT_NS"),
        (_constants, "CONFIG_KEY_READ"),
        (_constants, "CONFIG_KEY_RESUME_MAP"),
        (_constants, "CONFIG_KEY_SCRATCHPAD"),
        (_constants, "CONFIG_KEY_SEND"),
        (_constants, "ERROR"),
        (_constants, "CONFIG_KEY_RESUMING"),
        (_constants, "ERROR_SOURCE_NODE"),
        (_constants, "INTERRUPT"),
        (_constants, "RETURN"),
        (_constants, "TASKS"),
        (BaseTool, "_filter_injected_args"),
        (RunnableRetry, "_patch_config"),
        (plain.payment, "_output_mapper"),
        (plain.payment, "_state_mapper"),
        (plain.payment, "_apply_checkpointer_allowlist"),
        (PostgresSaver, "_cursor"),
        (PostgresSaver, "_dump_blobs"),
        (PostgresSaver, "UPSERT_CHECKPOINT_BLOBS_SQL"),
        (_checkpoint, "channels_from_checkpoint"),
        (PregelLoop, "tick"),
        (PregelLoop, "_first"),
        (PregelNode, "copy"),
        (RunnableRetry, "_kwargs_retrying"),
        (ToolNode, "_arun_one"),
        (ToolNode, "_combine_tool_outputs"),
        (ToolNode, "_run_one"),
        (tool_node, "_configs_for_tool_calls"),
    ],
)
def test_the_private_name_exists(owner, name):
    assert hasattr(owner, name)


def test_the_scratchpad_has_the_fields_that_are_replaced():
    fields = {field.name for field in dataclasses.fields(PregelScratchpad)}
    assert {"resume", "interrupt_counter", "get_null_resume", "subgraph_counter"} <= fields


def test_the_loop_has_the_attributes_that_are_read():
    wanted = {"nodes", "channels", "stream_keys", "checkpointer", "checkpoint_pending_writes"}
    assert wanted | {"interrupt_before", "interrupt_after"} <= PregelLoop.__annotations__.keys()


def test_interrupt_takes_only_a_value_and_a_response_schema():
    assert list(inspect.signature(internals.interrupts._real_interrupt).parameters) == [
        "value",
        "response_schema",
    ]


def test_interrupt_at_pauses_under_its_key_and_takes_no_slot():
    def node(state):
        return {"log": [internals.interrupt_at("key", "mine"), interrupt("theirs")]}

    graph = single(Log, node).copy({"checkpointer": InMemorySaver()})
    (mine,) = graph.invoke({}, CONFIG, version="v2").interrupts
    assert mine.id == internals.interrupt_id("key")
    (theirs,) = graph.invoke(Command(resume={mine.id: 1}), CONFIG, version="v2").interrupts
    assert graph.invoke(Command(resume={mine.id: 1, theirs.id: 2}), CONFIG)["log"] == [1, 2]


def test_a_send_worker_can_be_told_from_other_nodes():
    def node(state):
        return {"log": [is_send_worker()]}

    assert fan_out(node).invoke({"items": [1]})["log"][0] is True
    assert single(Log, node).invoke({})["log"] == [False]


def test_outside_a_hosted_run_a_breakpoint_is_left_to_langgraph(done):
    graph = plain.breakpoint_payment.copy({"checkpointer": InMemorySaver()})
    graph.invoke(PAYMENT, CONFIG)
    assert (graph.get_state(CONFIG).next, done()) == (("pay",), [])
