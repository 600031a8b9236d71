import argparse
from contextlib import nullcontext

from tests import bench
from tests.bench import cycles, scale
from tests.support.postgres import Cluster

MEASURES = {
    "cycles": cycles.measure,
    "pages": scale.pages,
    "dashboards": scale.dashboards,
    "models": scale.slow_models,
    "memory": scale.memory,
}
ENGINES = {"sqlite": nullcontext, "postgres": lambda: Cluster(durable=True)}

parser = argparse.ArgumentParser(description=bench.__doc__)
parser.add_argument("--only", nargs="+", choices=MEASURES, default=list(MEASURES))
parser.add_argument("--on", nargs="+", choices=ENGINES, default=list(ENGINES))
options = parser.parse_args()
for engine in options.on:
    print(f"\n| On {engine} | Measured | Target | |\n|---|---|---|---|", flush=True)
    with ENGINES[engine]() as cluster:
        for name in options.only:
            MEASURES[name](cluster)
