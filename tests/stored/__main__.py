import json
import subprocess
import sys
import tempfile
from pathlib import Path
from zipfile import ZIP_LZMA, ZipFile

from tests.stored import DUMP, HERE, PAUSED, RULES, VALIDATED, VALIDATED_GRAPHS, agree
from tests.support.postgres import Cluster, programs
from tests.support.processes import PLAIN_GRAPHS, Sayso


def store(target, graphs, paused, rules, url=None):
    with tempfile.TemporaryDirectory() as name, Sayso(folder := Path(name), url) as sayso:
        (effects := folder / "effects").touch()
        sayso.env["EFFECTS_FILE"] = str(effects)
        token = sayso.user("rita")
        sayso.start("serve", "--config", graphs)
        (folder / "rules.yaml").write_text(rules)
        sayso.output("rules", "import", "rules.yaml")
        api, runs = sayso.api(token), {}
        for agent, given in paused.items():
            run = api.start(agent, given)
            # Where it asks more than once, leave it part-way, with an answer that must be kept.
            asks_again = len(run["reviews"]) > 1 or agent == "two_questions"
            runs[agent] = agree(api, run["reviews"][0]) if asks_again else run
        if url:
            (folder / "copy").mkdir()
            dump = [programs() / "pg_dump", "--no-owner", "-f", folder / "copy" / DUMP, url]
            subprocess.run(dump, check=True)
        else:
            sayso.output("backup", "copy")
        done = [json.loads(line) for line in effects.read_text().splitlines()]
        with ZipFile(target, "x", ZIP_LZMA) as archive:
            for file in sorted((folder / "copy").glob("*.sql*")):
                archive.write(file, file.name)
            if (key := folder / "data" / "signing-key.pem").exists():  # It signs nothing else.
                archive.write(key, key.name)
            archive.writestr("left.json", json.dumps({"token": token, "runs": runs, "done": done}))


for place, *contents in [
    (HERE, PLAIN_GRAPHS, PAUSED, RULES),
    (HERE / "validated", VALIDATED_GRAPHS, VALIDATED, "rules: []"),
]:
    if not (target := place / f"{sys.argv[1]}.zip").exists():
        store(target, *contents)
if not (target := HERE / "postgres" / f"{sys.argv[1]}.zip").exists():
    with Cluster() as cluster:
        store(target, PLAIN_GRAPHS, PAUSED, RULES, cluster.new_database())
