import httpx

from tests.support.waiting import eventually

MONEY = {
    "properties": {
        "amount": {"type": "integer", "x-money": {"currency_field": "currency"}},
        "currency": {"type": "string"},
    }
}


class Api(httpx.Client):
    """The HTTP API as one caller. The named methods expect success."""

    def __init__(self, url, token, **options):
        headers = {"Authorization": f"Bearer {token}"}
        super().__init__(
            base_url=f"{url}api/v1", headers=headers, timeout=70, trust_env=False, **options
        )

    def submit(self, agent, graph_input, **more):
        return ok(self.post("/runs", json={"agent": agent, "input": graph_input, **more}), 201)

    def start(self, agent, graph_input, **more):
        """Start a run, and give it once it waits or has ended."""
        return self.settled(self.submit(agent, graph_input, **more)["id"])

    def ask(self, name="pay", args=None, **more):
        """Post a review."""
        return ok(self.post("/reviews", json={"name": name, "args": args, **more}), 201)

    def ask_to_pay(self, amount, currency="EUR", payee="Acme", **more):
        args = {"payee": payee, "amount": amount, "currency": currency}
        return self.ask("pay", args, schema=MONEY, **more)

    def history(self, run):
        return ok(self.get(f"/runs/{run['id']}/history", params={"limit": 1000}))["items"]

    def fork(self, run, before, **values):
        """Fork at the last checkpoint before this node, and give the fork once it has settled."""
        at = next(each for each in self.history(run) if before in each["next"])
        body = {"checkpoint": at["id"], "values": values}
        return self.settled(ok(self.post(f"/runs/{run['id']}/fork", json=body), 201)["id"])

    def run(self, run_id):
        return ok(self.get(f"/runs/{run_id}"))

    def settled(self, run_id):
        def look():
            run = ok(self.get(f"/runs/{run_id}?wait=2"))  # Asking often would slow the worker.
            return run["status"] not in ("queued", "running") and run

        return eventually(look)

    def send_decision(self, review, kind, **more):
        body = {"type": kind, "revision": review["revision"], **more}
        return self.post(f"/reviews/{review['id']}/decisions", json=body)

    def decide(self, review, kind="approve", **more):
        """Decide, and give the run once it waits again or has ended."""
        ok(self.send_decision(review, kind, **more))
        return self.settled(review["run"])

    def answer(self, review, value):
        return self.decide(review, "respond", value=value)

    def edit(self, review, **changes):
        return self.decide(review, "edit", args={**review["args"], **changes})

    def retry(self, run):
        return self.settled(ok(self.post(f"/runs/{run['id']}/retry"))["id"])

    def effects(self, run):
        return ok(self.get("/effects", params={"run": run["id"]}))["items"]

    def resolve(self, effect, outcome, **more):
        ok(self.post(f"/effects/{effect['id']}/resolve", json={"outcome": outcome, **more}))
        return self.settled(effect["run"])

    def review(self, review):
        return ok(self.get(f"/reviews/{review['id']}"))

    def agents(self):
        return {agent["name"]: agent for agent in ok(self.get("/agents"))["items"]}


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json()


def only(run):
    """Give the one review that a run waits for."""
    assert (run["status"], len(run["reviews"])) == ("waiting", 1), run
    return run["reviews"][0]


def problems(response):
    """Give a 422's messages, by field."""
    return {error["field"]: error["message"] for error in ok(response, 422)["errors"]}


def chat(text):
    return {"messages": [{"role": "user", "content": text}]}


def tool_results(run):
    return [message for message in run["output"]["messages"] if message["type"] == "tool"]
