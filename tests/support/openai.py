"""A loopback server that the real `ChatOpenAI` talks to."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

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


class FakeOpenAI(ThreadingHTTPServer):
    """Gives `replies` in order: a choice, an HTTP status, or SILENCE."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.replies, self.requests = [], []
        self.connections = 0
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def verify_request(self, request, address):
        self.connections += 1
        return True

    def __exit__(self, *error):
        self.closing.set()
        self.shutdown()
        super().__exit__(*error)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append({"path": self.path, **request})
        reply = self.server.replies.pop(0)
        envelope = {"id": "chat", "created": 0, "model": request["model"]}
        if reply == SILENCE:
            self.server.closing.wait()
        elif isinstance(reply, int):
            self._send(reply, json.dumps({"error": {"message": "Slow down."}}))
        elif request.get("stream"):
            choice = {
                "index": 0,
                "delta": reply["message"],
                "finish_reason": reply["finish_reason"],
            }
            chunk = json.dumps({**envelope, "choices": [choice]})
            self._send(200, f"data: {chunk}\n\ndata: [DONE]\n\n", "text/event-stream")
        else:
            self._send(200, json.dumps({**envelope, "choices": [{"index": 0, **reply}]}))

    def _send(self, status, body, content_type="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *args):
        pass
