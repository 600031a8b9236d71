import json
import sys
import tempfile
from pathlib import Path
from zipfile import ZIP_LZMA, ZipFile

from tests.stored import HERE, PAUSED, RULES, agree
from tests.support.processes import PLAIN_GRAPHS, Sayso

with tempfile.TemporaryDirectory() as name, Sayso(folder := Path(name)) as sayso:
    sayso.env["EFFECTS_FILE"] = str(folder / "effects")
    token = sayso.user("rita")
    sayso.start("serve", "--config", PLAIN_GRAPHS)
    (folder / "rules.yaml").write_text(RULES)
    sayso.output("rules", "import", "rules.yaml")
    api, runs = sayso.api(token), {}
    for agent, given in PAUSED.items():
        run = api.start(agent, given)
        # Where it asks more than once, leave it part-way, with an answer that must be kept.
        asks_again = len(run["reviews"]) > 1 or agent == "two_questions"
        runs[agent] = agree(api, run["reviews"][0]) if asks_again else run
    sayso.output("backup", "copy")
    done = [json.loads(line) for line in (folder / "effects").read_text().splitlines()]
    with ZipFile(HERE / f"{sys.argv[1]}.zip", "x", ZIP_LZMA) as archive:
        for file in sorted((folder / "copy").glob("*.sqlite3")):
            archive.write(file, file.name)
        archive.writestr("left.json", json.dumps({"token": token, "runs": runs, "done": done}))
