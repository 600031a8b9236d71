import json
import resource

import httpx
import psycopg
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.api import only
from tests.support.graphs import PAYMENT
from tests.support.processes import PLAIN_GRAPHS


def test_one_setting_makes_it_fit_to_stand_behind_a_tls_proxy(sayso, token, done):
    sayso.env |= {"SAYSO_PUBLIC_URL": "https://Sayso.example.com/", "SAYSO_METRICS_TOKEN": "m"}
    assert "no issues" in sayso.output("check", "--deploy", "--fail-level", "WARNING")
    sayso.start("serve", "--config", PLAIN_GRAPHS)
    api = sayso.api(token)
    assert api.get("/agents").status_code == 301
    api.headers.update({"Host": "sayso.example.com", "X-Forwarded-Proto": "https"})
    page = httpx.get(f"{sayso.url}accounts/login/", headers=api.headers, trust_env=False)
    assert (
        "Secure" in page.headers["Set-Cookie"],
        "Strict-Transport-Security" in page.headers,
    ) == (True, True)

    only(api.start("inbox", {**PAYMENT, "to": "secret-payee"}))
    failed = api.decide(only(api.start("breakpoint_payment", {**PAYMENT, "seconds": -1})))
    with httpx.Client(base_url=sayso.url, headers={"Host": "web-1"}, trust_env=False) as probe:
        assert probe.get("/accounts/login/").status_code == 400
        assert (probe.get("/readyz").status_code, probe.get("/metrics").status_code) == (200, 401)
        text = probe.get("/metrics", headers={"Authorization": "Bearer m"}).text
    found = {each.name: each.samples[0].value for each in text_string_to_metric_families(text)}
    counts = [found[f"sayso_{name}"] for name in ("pending_reviews", "unknown_effects", "workers")]
    assert (counts, found["sayso_oldest_review_seconds"] > 0) == ([1, 1, 1], True)

    log = sayso.log.read_text()
    lines = [json.loads(line) for line in log.splitlines() if line.startswith("{")]
    assert ("review.approved", failed["id"]) in [
        (each["message"], each.get("run")) for each in lines
    ]
    assert ("secret-payee" in log, token in log) == (False, False)


def test_with_no_worker_it_is_alive_but_not_ready(sayso, token):
    assert "PostgreSQL" in sayso.run("worker").stderr
    sayso.start("serve", "--no-worker")
    with httpx.Client(base_url=sayso.url, trust_env=False) as probe:
        assert [probe.get(path).status_code for path in ("/healthz", "/readyz", "/metrics")] == [
            200,
            503,
            404,
        ]


def verdicts(sayso):
    ready, alive = (httpx.get(sayso.url + path, trust_env=False) for path in ("readyz", "healthz"))
    return ready.status_code, ready.json().get("disk"), alive.status_code


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="Only Linux limits another process.")
def test_it_is_not_ready_while_its_files_cannot_grow(sayso, token):
    sayso.start("serve")
    limits = resource.prlimit(sayso.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(sayso.process.pid, resource.RLIMIT_FSIZE, (500_000, limits[1]))
    assert verdicts(sayso) == (503, False, 200)
    resource.prlimit(sayso.process.pid, resource.RLIMIT_FSIZE, limits)
    assert verdicts(sayso) == (200, True, 200)


@pytest.mark.parametrize(
    ("room", "expected"), [("100kB", (503, False, 200)), ("10MB", (200, True, 200))]
)
def test_it_is_not_ready_while_postgresql_has_no_room(sayso, cluster, room, expected):
    url = sayso.env["SAYSO_DATABASE_URL"] = cluster.new_database(migrated=True)
    with psycopg.connect(url, autocommit=True) as line:
        line.execute(f"ALTER DATABASE {line.info.dbname} SET temp_file_limit = '{room}'")
    sayso.start("serve")
    assert verdicts(sayso) == expected


@pytest.mark.parametrize("command", ["audit export", "rules export", "audit verify", "--help"])
def test_a_reader_that_has_gone_ends_a_command_quietly(sayso, token, command):
    rules = [{"agent": "bot", "action": f"step_{n}"} for n in range(200)]
    (sayso.folder / "rules.yaml").write_text(json.dumps({"rules": rules}))
    sayso.output("rules", "import", "rules.yaml")
    assert sayso.run_unread(*command.split()) == (141, "")
