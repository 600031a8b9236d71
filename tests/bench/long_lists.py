"""The pages of a review whose arguments are a long list, every row of which was edited."""

import json
import os
import re
from pathlib import Path
from statistics import median
from urllib.parse import urlencode

from tests.bench.rig import report, serving

CSRF = "a" * 32
ROUNDS = 5


def rows(size, quantity):
    def row(number):
        return {"sku": f"A-{number:05}", "quantity": quantity, "price": 10_000 * quantity + number}

    return [row(number) for number in range(size // len(json.dumps(row(0)) + ", "))]


def measure(cluster):
    with serving(cluster, "ordering.py:graph") as rig:
        (session,) = rig.script("sessions", 1)
        small, large = (dict(_costs(rig, session, size)) for size in (100_000, 1_000_000))
    for name, many in large.items():
        few = small[name]
        figures = f"{many:.2f} s of CPU against {few:.2f} s: {many / few:.1f} times"
        is_met = many <= 10 * few and many < 2
        report(f"{name}, 1 MB of rows against 100 KB", figures, "10 times, and 2 s", is_met)


def _costs(rig, session, size):
    def fetch(path, form=None):
        line = rig.browser(f"{session}; sayso_csrf={CSRF}")
        kind = {"Content-Type": "application/x-www-form-urlencoded", "X-CSRFToken": CSRF}
        line.request("POST" if form else "GET", path, form and urlencode(form), line.headers | kind)
        response = line.getresponse()
        assert response.status == 200, (path, response.status)
        return response.read().decode()

    def cost(*request):
        spent = []
        for _round in range(ROUNDS):
            began = _cpu_seconds(rig.process)
            fetch(*request)
            spent.append(_cpu_seconds(rig.process) - began)
        return median(spent)

    def decide(**decision):
        rig.line().api(f"/reviews/{review['id']}/decisions", {"revision": 1, **decision})

    line = rig.line()
    run = line.settled(line.api("/runs", {"agent": "bench", "input": {"rows": rows(size, 1)}}))
    (review,) = run["reviews"]
    path = f"/reviews/{review['id']}/"
    field = re.search(r'name="([\w-]+-0-quantity)"', fetch(f"{path}?type=edit"))[1]
    yield "Pending review", cost(path)
    yield "Edit form", cost(f"{path}?type=edit")
    yield "Preview of an edit", cost(f"{path}preview/", {"type": "edit", field: "7"})
    yield "Bulk page", cost("/bulk/", {"type": "approve", "selected": f"{review['id']}:1"})
    decide(type="edit", args={"rows": rows(size, 2)})
    assert rig.line().settled(run)["status"] == "succeeded"
    yield "Edited review", cost(path)
    yield "Receipt", cost(f"{path}receipt/")
    yield "Run page", cost(f"/runs/{run['id']}/")


def _cpu_seconds(process):
    user, system = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
