"""Tracing an action's values through a long conversation, from its messages as they are posted."""

from statistics import median
from timeit import repeat

from approvals.domain.evidence import messages, tracing
from tests.bench.rig import report
from tests.evidence.parts import OURS, agent_says, person, result

ARGS = {
    "order_id": "A-00003",
    "payment_id": "card_made_up",
    "iban": OURS,
    "to": "customer7@example.com",
    "amount": 12900,
    "reason": "It arrived broken",
    "items": [{"sku": f"SKU-{n}-1", "count": 1} for n in range(5)],
}


def conversation(count):
    def exchange(n):
        lines = [{"sku": f"SKU-{n}-{i}", "name": "A blanket", "price": 74.5 + i} for i in range(8)]
        order = {"id": f"A-{n:05}", "email": f"customer{n}@example.com", "lines": lines}
        asked = person(f"Where is my order A-{n:05}? " + "I have waited for a week. " * 8)
        return asked + result("get_order", order, id=order["id"]) + agent_says("On its way. " * 30)

    return [message for n in range(count // 4) for message in exchange(n)]


def measure(cluster):
    def cost(said):
        def trace():
            assert tracing.trace(ARGS, None, list(tracing.sources_in(messages.read(said))))

        return 1000 * median(repeat(trace, number=1, repeat=7))

    few, many = cost(conversation(1_000)), cost(conversation(10_000))
    report("Tracing 1,000 messages", f"{few:.0f} ms", "100 ms", few < 100)
    report("The same for 10,000", f"{many / few:.1f} times", "About 10 times", many < 12 * few)
