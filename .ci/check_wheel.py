"""Builds the wheel, installs it in a new environment, and runs the demo from an empty folder."""

import re
import shutil
import subprocess
import sys
import tempfile
import venv
import zipfile
from pathlib import Path

import httpx

ROOT = Path(__file__).resolve().parents[1]


def install(folder: Path) -> Path:
    subprocess.run([sys.executable, "-m", "build", "-q", "--wheel", "-o", folder, ROOT], check=True)
    (wheel,) = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        strays = [n for n in archive.namelist() if not re.match(r"approvals/|sayso-", n)]
    assert not strays, f"Outside the approvals package: {strays}"
    venv.create(folder / "venv")
    python = folder / "venv" / "bin" / "python"
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-compile"]
    if shutil.which("uv"):
        pip = ["uv", "pip", "install", "--python", python, "--quiet"]
    subprocess.run([*pip, "-c", ROOT / "constraints.txt", wheel], check=True)
    return python.with_name("sayso")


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


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        sayso = install(Path(temporary))
        (empty := Path(temporary, "empty")).mkdir()
        command = [sayso, "demo", "--port", "0"]
        with subprocess.Popen(
            command, cwd=empty, env={}, stdout=subprocess.PIPE, text=True
        ) as demo:
            try:
                visit(demo.stdout.readline().split()[-1])
            finally:
                demo.terminate()
    print("The demo runs from the wheel.")


if __name__ == "__main__":
    main()
