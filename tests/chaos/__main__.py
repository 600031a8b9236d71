import argparse
import sys
import tempfile
from pathlib import Path

from tests import chaos

parser = argparse.ArgumentParser(description=chaos.__doc__)
parser.add_argument("--runs", type=int, default=500)
parser.add_argument("--kills", type=int, default=50)
parser.add_argument("--seed", type=int, default=1)

with tempfile.TemporaryDirectory() as folder:
    report = chaos.run(Path(folder), **vars(parser.parse_args()))
print(f"{report.runs} runs, {report.kills} kills")
print(f"{report.payments} payments, {report.unknowns} unknown")
print(", ".join(f"{count} {fault}" for fault, count in report.faults.items()))
sys.exit(any(report.faults.values()))
