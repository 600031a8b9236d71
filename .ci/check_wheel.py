"""Installs each wheel in a new environment, runs the demo, and asks it from the light client."""

import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import httpx

ROOT = Path(__file__).resolve().parents[1]


def install(project: Path, folder: Path, version: str) -> Path:
    """Give the new environment's Python."""
    build = [sys.executable, "-m", "build", "-q", "--wheel", "-o", folder, project]
    subprocess.run(build, check=True)
    (wheel,) = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        strays = [n for n in archive.namelist() if not re.match(r"approvals/|sayso[-_]", n)]
    assert not strays, f"Outside the two packages: {strays}"
    subprocess.run(["uv", "venv", "--quiet", "--python", version, folder / "venv"], check=True)
    python = folder / "venv" / "bin" / "python"
    pip = ["uv", "pip", "install", "--python", python, "--quiet"]
    subprocess.run([*pip, "-c", ROOT / "constraints.txt", wheel], check=True)
    return python


def visit(url: str) -> None:
    with httpx.Client(base_url=url, follow_redirects=True, trust_env=False, timeout=60) as browser:
        browser.get("/").raise_for_status()
        form = {"csrfmiddlewaretoken": browser.cookies["sayso_demo_csrf"]}
        inbox = browser.post("/demo/sign-in/reviewer/", data=form).text
        assert "Refund €150.00 on order 1043" in inbox, inbox
        spanish = browser.get("/", headers={"Accept-Language": "es"}).text
        assert "Bandeja" in spanish, spanish
        for asset in re.findall(r'"(/static/[^"#]+)', inbox):
            browser.get(asset).raise_for_status()


def ask(python: Path, sayso: Path, url: str, folder: Path) -> None:
    (data,) = {each.parent for each in folder.rglob("sayso.sqlite3")}

    def token(*holder: str) -> str:
        command = [sayso, "token", *holder]
        return subprocess.check_output(command, env={"SAYSO_DATA_DIR": data}, text=True).strip()

    env = {"SAYSO_URL": url, "SAYSO_TOKEN": token("--agent", "light")}
    env["REVIEWER_TOKEN"] = token("--user", "reviewer")
    subprocess.run([python, ROOT / ".ci" / "use_client.py"], cwd=folder, env=env, check=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        sayso = install(ROOT, Path(temporary, "server"), sys.executable).with_name("sayso")
        light = install(ROOT / "client", Path(temporary, "client"), "3.10")
        (empty := Path(temporary, "empty")).mkdir()
        command = [sayso, "demo", "--port", "0"]
        with subprocess.Popen(
            command, cwd=empty, env={}, stdout=subprocess.PIPE, text=True
        ) as demo:
            try:
                visit(url := demo.stdout.readline().split()[-1])
                ask(light, sayso, url, empty)
            finally:
                demo.terminate()
    print("The demo runs from its wheel, and the light client reaches it from its own.")


if __name__ == "__main__":
    main()
