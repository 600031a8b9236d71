import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from tests.graphs.plain import Scripted, transfer
from tests.support.api import chat

CALLS = [{"name": "transfer", "args": {"to": "a", "amount": 5}, "id": "1"}]


def replying(**parts):
    class Model(Scripted):
        def _generate(self, messages, *args, **kwargs):
            first = AIMessage(**{"content": "", "tool_calls": CALLS, **parts})
            reply = first if len(messages) == 1 else AIMessage("done")
            return ChatResult(generations=[ChatGeneration(message=reply)])

    return create_agent(Model(), [transfer])


@pytest.mark.parametrize(
    "parts",
    [
        *(
            {"response_metadata": metadata}
            for metadata in [
                {"stop_reason": "model_context_window_exceeded"},
                {"stop_reason": "refusal"},
                {"done_reason": "length"},
                {"stopReason": "guardrail_intervened"},
                {"finish_reason": "FinishReason.MAX_TOKENS"},
                {"finish_reason": "SAFETY"},
                {"finish_reason": "MALFORMED_FUNCTION_CALL"},
                {"finish_reason": "model_length"},
                {"finish_reason": "tool_calls", "normalized_finish_reason": "refusal"},
                {"status": "incomplete"},
            ]
        ),
        {"additional_kwargs": {"refusal": "I cannot help with that."}},
        {"content": [{"type": "refusal", "refusal": "No."}]},
    ],
    ids=str,
)
def test_a_reply_that_did_not_end_well_runs_nothing(host, api, done, parts):
    host(payer=replying(**parts))
    run = api.start("payer", chat("Pay"))
    assert (run["status"], "was not run" in run["error"], done()) == ("failed", True, [])


@pytest.mark.parametrize(
    "metadata",
    [
        {"finish_reason": "tool_calls"},
        {"finish_reason": "STOP"},
        {"stop_reason": "tool_use"},
        {"stopReason": "end_turn"},
        {"done_reason": "stop"},
        {"status": "completed"},
        {"finish_reason": None},
    ],
    ids=str,
)
def test_a_whole_reply_runs(host, api, done, metadata):
    host(payer=replying(response_metadata=metadata))
    assert (api.start("payer", chat("Pay"))["status"], len(done())) == ("succeeded", 1)
