"""What the MCP gateway adds to an allowed call, alone and beside calls that are held."""

import subprocess
import time

from tests.bench.rig import p50, report, serving, timed
from tests.support.gateway import Gateways, Stdio
from tests.support.waiting import eventually

CALLS, HELD = 200, 200


def measure(cluster):
    with serving(cluster) as rig:
        (rig.folder / "rules.yaml").write_text("rules: [{agent: bot, action: look, then: allow}]")
        rig.output("rules", "import", "rules.yaml")
        token = rig.output("token", "--agent", "bot").strip()
        with Gateways(rig.folder, rig.url, token) as gateways:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            with subprocess.Popen(gateways.upstream, **pipes) as upstream:
                direct = _median(bare := Stdio(upstream))
                bare.hang_up()
            client = gateways.stdio("--hold", "600")
            alone = _median(client) - direct
            for number in range(HELD):
                client.begin(f"DROP {number}")
            pending = "/reviews?status=pending&limit=1000"
            eventually(lambda: time.sleep(1) or len(rig.line().api(pending)["items"]) == HELD)
            beside = _median(client) - direct
    report("An allowed MCP call adds, p50", f"{alone:.0f} ms", "under 100 ms", alone < 100)
    report(f"Beside {HELD} held calls", f"{beside:.0f} ms", "no more", beside < 1.25 * alone)


def _median(client):
    def call():
        number = client.begin("SELECT 1", "look")
        while not any(each.get("id") == number for each in client.heard[-5:]):
            time.sleep(0.001)

    return p50([timed(call) for _ in range(CALLS)])
