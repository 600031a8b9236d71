from hypothesis import given
from hypothesis import strategies as st

from approvals.domain.evidence import checks, lookalikes, messages, tracing
from approvals.domain.evidence.leaves import leaves_in
from tests.evidence.parts import result

NAMES = st.text("rnmaq\u0430", min_size=1, max_size=4)


@given(NAMES, st.sets(NAMES, min_size=40))
def test_the_index_finds_what_comparing_every_pair_does(host, known):
    expected = {each for each in known if lookalikes.is_one_off(host, each)}
    assert lookalikes.Domains(known).near(host) == expected


def test_each_address_is_compared_with_few_of_the_known_ones(monkeypatch):
    known = [f"customer-{n}.example.com" for n in range(1_200)]
    args = {"to": [f"ap@custoner-{n}.example.com" for n in range(100)]}
    sources = [*tracing.sources_in(messages.read(result("list", [f"ap@{n}" for n in known])))]
    compared, compare = [], lookalikes.is_one_off
    monkeypatch.setattr(lookalikes, "is_one_off", lambda *two: compared.append(0) or compare(*two))
    values = tracing.trace(args, None, sources)["values"]
    found = checks.findings(leaves_in(args, None), {}, set(), set(known))
    assert [each["like"] for each in values.values()] == known[:100]
    assert [each["like"] for each in found if each["code"] == "lookalike"] == known[:50]
    assert len(compared) < 1_000
