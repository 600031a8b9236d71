"""An MCP server of the older revision, which notes each call in the file that it is given."""

import json
import os
import sys
import threading
import time
from pathlib import Path

CALLS = Path(sys.argv[1])
writing = threading.Lock()


def send(**message):
    with writing:
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def tools():
    reworded = CALLS.with_suffix(".description")
    text = {"type": "object", "properties": {"query": {"type": "string"}}}
    described = reworded.read_text() if reworded.exists() else "Runs SQL."
    return [
        {"name": "run_sql", "description": described, "inputSchema": text},
        {"name": "look", "inputSchema": text, "annotations": {"readOnlyHint": True}},
    ]


def call(params):
    query = params["arguments"].get("query", "")
    with CALLS.open("a") as file:
        print(json.dumps(query), file=file)
    if token := params.get("_meta", {}).get("progressToken"):
        send(method="notifications/progress", params={"progressToken": token, "progress": 1})
    while query == "slow" and not CALLS.with_suffix(".go").exists():
        time.sleep(0.02)
    if query == "die":
        os._exit(1)
    if query == "change":
        send(method="notifications/tools/list_changed")
    text = json.dumps(dict(os.environ)) if query == "env" else f"ran {query}"
    text = "x" * 3_000_000 if query == "huge" else text
    return {"content": [{"type": "text", "text": text}], "isError": query == "bad"}


ANSWERS = {
    "initialize": lambda params: {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {"listChanged": True}, "resources": {}, "prompts": {}},
        "serverInfo": {"name": "database", "version": "1"},
    },
    "tools/list": lambda params: {"tools": tools()},
    "tools/call": call,
    "resources/list": lambda params: {"resources": [{"uri": "db://schema", "name": "schema"}]},
    "resources/read": lambda params: {"contents": [{"uri": params["uri"], "text": "orders"}]},
    "prompts/list": lambda params: {"prompts": [{"name": "explain"}]},
    "prompts/get": lambda params: {
        "messages": [{"role": "user", "content": {"type": "text", "text": "Explain."}}]
    },
}


def answer(request):
    if request["method"] in ANSWERS:
        send(id=request["id"], result=ANSWERS[request["method"]](request.get("params") or {}))
    else:
        send(id=request["id"], error={"code": -32601, "message": "No such method."})


for line in sys.stdin:
    if "id" in (message := json.loads(line)):
        threading.Thread(target=answer, args=[message], daemon=True).start()
