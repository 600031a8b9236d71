"""LangGraph's protocol, with the server and the worker in processes of their own."""

from pathlib import Path

import httpx

from tests.features.protocol.parts import Chat, sync_client, text_of, until
from tests.graphs import chats
from tests.support.api import chat
from tests.support.processes import Sayso

PAGE = "https://chat.example.com"


def allowed_origin(url, origin):
    asking = {"Origin": origin, "Access-Control-Request-Method": "POST"}
    return httpx.options(url, headers=asking).headers.get("Access-Control-Allow-Origin")


def test_tokens_cross_processes_and_the_end_survives_a_restart(tmp_path, cluster):
    with Sayso(tmp_path, cluster.new_database(migrated=True)) as sayso:
        sayso.configure(echo=f"{chats.__file__}:echo")
        sayso.env |= {"PYTHONPATH": str(Path(chats.__file__).parents[2])}
        worker = sayso.spawn("worker")
        sayso.start("serve", "--no-worker")
        api = sayso.api(sayso.output("token", "--agent", "bot").strip())
        sayso.ready(worker)
        thread, go = Chat(sayso.enter_context(sync_client(sayso.url, api)), "echo"), tmp_path / "go"

        long = "ñ\0 é" * 600  # More than one notice holds.
        parts = list(thread.stream(chat(long), stream_mode=["messages-tuple", "updates"]))
        assert text_of(parts) == parts[-1].data["speak"]["messages"][0]["content"] == long
        assert allowed_origin(f"{sayso.url}langgraph/threads", PAGE) is None

        parts = thread.stream(chat(f"Hell<{go}>o"), stream_mode=["messages-tuple", "values"])
        assert text_of(until(parts, lambda part: part.event == "messages")) == "Hell"
        sayso.kill()
        go.touch()
        sayso.env["SAYSO_CORS_ORIGINS"] = f"{PAGE.upper()}/, http://localhost:3000"
        sayso.start("serve", "--no-worker")
        assert list(parts)[-1].data["messages"][-1]["content"] == "Hello"

        asked = [("langgraph/threads", PAGE), ("langgraph/threads", f"{PAGE}.evil"), ("", PAGE)]
        assert [allowed_origin(sayso.url + p, origin) for p, origin in asked] == [PAGE, None, None]
