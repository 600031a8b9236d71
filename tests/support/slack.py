"""Slack on loopback: the Web API and the socket, with the limits that its reference states."""

import json
import re
import threading
import time
from itertools import count
from urllib.parse import parse_qsl, urlsplit

from slack_sdk.models.blocks import Block
from slack_sdk.models.views import View
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from approvals.features.slack.command import MANIFEST
from tests.support.loopback import Handler, LoopbackServer
from tests.support.waiting import eventually

TEAM, BOT_TOKEN, APP_TOKEN = "T1", "xoxb-test", "xapp-test"
SCOPES = {
    "apps.connections.open": None,  # It takes the app's token, which the manifest does not make.
    "auth.test": None,
    "chat.delete": "chat:write",
    "chat.postEphemeral": "chat:write",
    "chat.postMessage": "chat:write",
    "chat.update": "chat:write",
    "conversations.history": "im:history",
    "conversations.open": "im:write",
    "views.open": None,
}
GRANTED = MANIFEST["oauth_config"]["scopes"]["bot"]
LONGEST = {"block_id": 255, "action_id": 255, "value": 2_000, "url": 3_000}


class SlackError(Exception):
    """One that Slack may answer with through no fault of Sayso's."""


def objects_in(value):
    if isinstance(value, dict):
        yield value
    for each in (
        value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    ):
        yield from objects_in(each)


def check_blocks(blocks, most=50):
    assert 0 < len(blocks) <= most
    for block in Block.parse_all(blocks):
        block.to_dict()  # This runs the SDK's own checks of each length.
    names = [block["block_id"] for block in blocks if "block_id" in block]
    assert len(names) == len({*names})
    for block in blocks:
        assert all(len(field["text"]) <= 2_000 for field in block.get("fields", ()))
        actions = [each["action_id"] for each in objects_in(block) if "action_id" in each]
        assert len(actions) == len({*actions})
    for each in objects_in(blocks):
        if each.get("type") == "plain_text":
            assert each["text"].strip()
            assert len(each["text"]) <= 3_000
            assert not re.search(r"[<>]|&(?!amp;|lt;|gt;)", each["text"])
        for key, longest in LONGEST.items():
            assert len(each.get(key, "")) <= longest
        assert 1 <= each.get("max_length", 1) <= 3_000
        assert each.get("url", "http").startswith("http")


def texts(message):
    return [
        each["text"] for each in objects_in(message["blocks"]) if each.get("type") == "plain_text"
    ]


def button(message, action):
    return next((e for e in objects_in(message["blocks"]) if e.get("action_id") == action), None)


class Api(Handler):
    def do_POST(self):
        slack, method = self.server, urlsplit(self.path).path.rpartition("/")[2]
        is_json = "json" in self.headers.get("Content-Type", "")
        given = json.loads(self.body() or "{}") if is_json else dict(parse_qsl(self.body()))
        slack.calls.append((method, given))
        if method == "response_url":
            assert (given["response_type"], given["replace_original"]) == ("ephemeral", False)
            slack.whispers.append(given["text"])
            return self.reply(200, "ok", "text/plain")
        if slack.is_down:
            return self.reply(503, "Down", "text/html")
        if slack.limits.pop(method, None):
            self.send_response(429)
            self.send_header("Retry-After", "600")
            self.end_headers()
            return self.wfile.write(b'{"ok": false, "error": "ratelimited"}')
        token = APP_TOKEN if method.startswith("apps.") else BOT_TOKEN
        try:
            assert self.headers["Authorization"] == f"Bearer {token}"
            assert SCOPES[method] in (None, *GRANTED)
            if code := slack.refuses.pop(method, None):
                raise SlackError(code)
            answer = {"ok": True, **(getattr(slack, method.replace(".", "_").lower())(given) or {})}
            if code := slack.fails_after.pop(method, None):
                raise SlackError(code)
        except SlackError as error:
            answer = {"ok": False, "error": str(error)}
        except Exception as error:
            slack.faults.append((method, error))
            answer = {"ok": False, "error": "invalid_arguments"}
        return None if slack.loses.pop(method, None) else self.reply(200, json.dumps(answer))


class FakeSlack(LoopbackServer):
    def __init__(self):
        super().__init__(Api)
        self.calls, self.faults, self.messages, self.whispers, self.modals = [], [], [], [], []
        self.is_down, self.limits, self.loses, self.refuses = False, {}, {}, {}
        self.fails_after, self.enterprise, self._triggers = {}, None, set()
        self.most_text = 12_000  # Slack names the error, but not the number.
        self.sockets, self.acks, self._numbers = [], {}, count(1)
        self._listener = serve(self._listen, "127.0.0.1", 0, ping_interval=None, close_timeout=0)
        threading.Thread(target=self._listener.serve_forever, daemon=True).start()
        self.env = {
            "SAYSO_SLACK_BOT_TOKEN": BOT_TOKEN,
            "SAYSO_SLACK_APP_TOKEN": APP_TOKEN,
            "SAYSO_SLACK_API_URL": f"{self.url}/api/",
        }

    def __exit__(self, *error):
        self._listener.shutdown()
        super().__exit__(*error)

    def _listen(self, socket):
        socket.send(json.dumps({"type": "hello"}))
        self.sockets.append(socket)
        try:
            for ack in map(json.loads, socket):
                self.acks[ack["envelope_id"]] = ack.get("payload") or {}
        except ConnectionClosed:
            pass
        self.sockets.remove(socket)

    def auth_test(self, given):
        return {"team_id": TEAM, "team": "Acme", "user_id": "UBOT", "bot_id": "B1", "url": self.url}

    def apps_connections_open(self, given):
        assert MANIFEST["settings"]["socket_mode_enabled"]
        assert len(self.sockets) < 10
        return {"url": f"ws://127.0.0.1:{self._listener.socket.getsockname()[1]}/link"}

    def conversations_open(self, given):
        return {"channel": {"id": f"D{given['users']}"}}

    def conversations_history(self, given):
        """Newest first, and one at a time, since a page may be shorter than was asked for."""
        assert 0 < int(given["limit"]) < 1_000
        found = [
            each
            for each in self.messages[::-1]
            if each["channel"] == given["channel"] and float(each["ts"]) > float(given["oldest"])
        ]
        end = int(given.get("cursor", 0)) + 1
        cursor = str(end) if found[end:] else ""
        return {"messages": found[end - 1 : end], "response_metadata": {"next_cursor": cursor}}

    def chat_postmessage(self, given):
        self._check_message(given)
        ts = f"{time.time():.0f}.{next(self._numbers):06}"
        assert given["channel"].startswith("D")  # The reference gives a user's id two meanings.
        where = {"channel": given["channel"], "ts": ts}
        self.messages.append({"blocks": [], **given, **where})
        return where

    def chat_update(self, given):
        self._check_message(given)
        self._posted(given).update(given)

    def chat_delete(self, given):
        self.messages.remove(self._posted(given))

    def chat_postephemeral(self, given):
        self._check_message(given)
        assert given["channel"] == f"D{given['user']}"
        self.whispers.append(given["text"])

    def _check_message(self, given):
        assert MANIFEST["features"]["app_home"]["messages_tab_enabled"]
        assert 0 < len(given["text"]) <= 4_000
        if "blocks" in given:
            check_blocks(given["blocks"])
            if sum(map(len, texts(given))) > self.most_text:
                raise SlackError("msg_blocks_too_long")

    def _posted(self, given):
        assert given["channel"].startswith("D")
        for each in self.messages:
            if (each["channel"], each["ts"]) == (given["channel"], given["ts"]):
                return each
        raise SlackError("message_not_found")

    def views_open(self, given):
        self._triggers.remove(given["trigger_id"])  # Each works once.
        View(**given["view"]).to_dict()
        assert len(json.dumps(given["view"])) <= 250_000
        check_blocks(given["view"]["blocks"], most=100)
        self.modals.append(given["view"])

    def to(self, member):
        return [each for each in self.messages if each["channel"] == f"D{member}"]

    def message(self, member, saying=""):
        """Wait for one to this person that says this."""

        def look():
            assert not self.faults
            return next((m for m in self.to(member)[::-1] if saying in "\n".join(texts(m))), None)

        return eventually(look)

    def deliver(self, kind, payload):
        """Give what it was acknowledged with."""
        key = str(next(self._numbers))
        envelope = {"envelope_id": key, "type": kind, "payload": payload}
        envelope["accepts_response_payload"] = payload.get("type") != "block_actions"
        eventually(lambda: self.sockets)[-1].send(json.dumps(envelope))
        eventually(lambda: key in self.acks)
        assert envelope["accepts_response_payload"] or not self.acks[key]
        return self.acks[key]

    def _from(self, member, team):
        assert MANIFEST["settings"]["interactivity"]["is_enabled"]
        self._triggers.add(trigger := str(next(self._numbers)))
        return {
            "user": {"id": member, "team_id": team},
            "team": {"id": TEAM},
            "enterprise": self.enterprise,
            "trigger_id": trigger,
        }

    def click(self, pressed, member, team=TEAM):
        action = pressed | {"block_id": "b", "action_ts": str(next(self._numbers))}
        payload = {"type": "block_actions", "channel": {"id": f"D{member}"}, "actions": [action]}
        payload["response_url"] = f"{self.url}/response_url"
        self.deliver("interactive", payload := payload | self._from(member, team))
        return payload

    def refusal(self, act):
        """Give what the person is told when they do this."""
        before = len(self.whispers)
        act()
        return eventually(lambda: self.whispers[before:])[0]

    def submit(self, modal, member, reason, team=TEAM):
        view = modal | {"id": "V1", "state": {"values": {"reason": {"reason": {"value": reason}}}}}
        view["app_installed_team_id"] = TEAM
        payload = {"type": "view_submission", "view": view, **self._from(member, team)}
        return self.deliver("interactive", payload | {"team": {"id": team}})

    def command(self, text, member, team=TEAM):
        assert "commands" in GRANTED
        (command,) = (each["command"] for each in MANIFEST["features"]["slash_commands"])
        payload = {"command": command, "text": text, "user_id": member, "team_id": team}
        return self.deliver("slash_commands", payload)["text"]
