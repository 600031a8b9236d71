import argparse
from contextlib import nullcontext
from pathlib import Path

from tests import bench
from tests.bench import (
    aegra,
    cycles,
    distance,
    exports,
    fan_outs,
    gateway,
    growth,
    long_lists,
    scale,
    streams,
    tracing,
)
from tests.support.postgres import Cluster

MEASURES = {
    "cycles": cycles.measure,
    "one-core": cycles.one_core,
    "distance": distance.throughput,
    "neighbour": distance.beside_a_fan_out,
    "one-of-many": fan_outs.one_among_many,
    "bulk": fan_outs.in_bulk,
    "pages": scale.pages,
    "posting": scale.posting,
    "suggestions": scale.suggestions,
    "lists": long_lists.measure,
    "exports": exports.measure,
    "tracing": tracing.measure,
    "dashboards": scale.dashboards,
    "models": scale.slow_models,
    "first-token": streams.first_token,
    "streams": streams.many_open,
    "gateway": gateway.measure,
    "memory": scale.memory,
    "look-alikes": growth.lookalikes,
    "unread-streams": growth.unread_streams,
    "conversation": growth.conversation,
    "rule-import": growth.rule_import,
}
ENGINES = {"sqlite": nullcontext, "postgres": lambda: Cluster(durable=True)}

parser = argparse.ArgumentParser(description=bench.__doc__)
parser.add_argument("--only", nargs="*", choices=MEASURES, default=list(MEASURES))
parser.add_argument("--on", nargs="+", choices=ENGINES, default=list(ENGINES))
parser.add_argument("--aegra", type=Path, help="Its program, to compare with on PostgreSQL.")
options = parser.parse_args()
for engine in options.on:
    print(f"\n| On {engine} | Measured | Target | |\n|---|---|---|---|", flush=True)
    with ENGINES[engine]() as cluster:
        for name in options.only:
            MEASURES[name](cluster)
        if options.aegra:
            aegra.measure(cluster, options.aegra.absolute())
