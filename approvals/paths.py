"""Where the bundled folders are: beside the package in a checkout, inside it in a wheel."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_BUNDLED = _PACKAGE / "_bundled"
_ROOT = _BUNDLED if _BUNDLED.is_dir() else _PACKAGE.parent

AGENTS = _ROOT / "agents"
STATIC = _ROOT / "static"
TEMPLATES = _ROOT / "templates"
