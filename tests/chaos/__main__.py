import argparse
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests import chaos
from tests.support.postgres import Cluster

parser = argparse.ArgumentParser(description=chaos.__doc__)
parser.add_argument("--runs", type=int, default=500)
parser.add_argument("--kills", type=int, default=50)
parser.add_argument("--freezes", type=int, default=3)
parser.add_argument("--restarts", type=int, default=3, help="Of PostgreSQL.")
parser.add_argument("--seed", type=int, default=1)

parser.add_argument("--postgres", action="store_true", help="Two web processes and three workers.")
options = vars(parser.parse_args())
with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
    cluster = stack.enter_context(Cluster(durable=True)) if options.pop("postgres") else None
    report = chaos.run(Path(folder), **options, cluster=cluster)
print(f"{report.runs} runs, {report.kills} kills")
print(f"{report.payments} payments, {report.unknowns} unknown")
print(", ".join(f"{count} {fault}" for fault, count in report.faults.items()))
sys.exit(any(report.faults.values()))
