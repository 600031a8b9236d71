"""A loopback server that the real `ChatOpenAI` talks to."""

import json
from itertools import count

from tests.support.loopback import Handler, LoopbackServer

SILENCE = "silence"
_ids = count()


def says(text):
    return {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}


def calls(name, arguments, finish_reason="tool_calls"):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    function = {"name": name, "arguments": text}
    call = {"index": 0, "id": f"call_{next(_ids)}", "type": "function", "function": function}
    message = {"role": "assistant", "content": None, "tool_calls": [call]}
    return {"message": message, "finish_reason": finish_reason}


class FakeOpenAI(LoopbackServer):
    """Gives `replies` in order: a choice, an HTTP status, SILENCE, or a function of the request.

    Parallel calls arrive in any order, so they need the function.
    """

    def __init__(self):
        super().__init__(_Handler)
        self.url += "/v1"
        self.replies, self.requests = [], []


def _as_response(choice, request):
    """Give a choice in the shape of the Responses API."""
    text = {"type": "output_text", "text": choice["message"]["content"], "annotations": []}
    output = [
        {
            "type": "function_call",
            "id": f"fc_{call['id']}",
            "call_id": call["id"],
            **call["function"],
        }
        for call in choice["message"].get("tool_calls", ())
    ] or [{"type": "message", "id": f"msg_{next(_ids)}", "role": "assistant", "content": [text]}]
    is_cut_off = choice["finish_reason"] == "length"
    return {
        "id": f"resp_{next(_ids)}",
        "object": "response",
        "created_at": 0,
        "model": request["model"],
        "status": "incomplete" if is_cut_off else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if is_cut_off else None,
        "output": output,
    }


class _Handler(Handler):
    def do_POST(self):
        request = json.loads(self.body())
        self.server.requests.append({"path": self.path, **request})
        reply = self.server.replies.pop(0)
        if callable(reply):
            reply = reply(request)
        envelope = {"id": "chat", "created": 0, "model": request["model"]}
        if reply == SILENCE:
            self.server.closing.wait()
        elif isinstance(reply, int):
            self.reply(reply, json.dumps({"error": {"message": "Slow down."}}))
        elif self.path.endswith("/responses"):
            self.reply(200, json.dumps(_as_response(reply, request)))
        elif request.get("stream"):
            choice = {
                "index": 0,
                "delta": reply["message"],
                "finish_reason": reply["finish_reason"],
            }
            chunk = json.dumps({**envelope, "choices": [choice]})
            self.reply(200, f"data: {chunk}\n\ndata: [DONE]\n\n", "text/event-stream")
        else:
            self.reply(200, json.dumps({**envelope, "choices": [{"index": 0, **reply}]}))
