"""Reading a `langgraph.json`."""

import io
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

from dotenv import dotenv_values

from approvals.conf import conf, private_folder
from approvals.domain.errors import Invalid, Refusal
from approvals.domain.text_files import read_text
from approvals.policy.agent_names import check_agent_name
from sayso_client.shared import validation, values
from sayso_client.shared.values import Json

_SCHEMA = {
    "type": "object",
    "properties": {
        "graphs": {
            "type": "object",
            "additionalProperties": {
                "type": ["string", "object"],
                "properties": {
                    "path": {"type": "string"},
                    "description": {"type": ["string", "null"]},
                },
                "required": ["path"],
            },
        },
        "dependencies": {"type": "array", "items": {"type": "string"}},
        "env": {
            "type": ["string", "object", "null"],
            "additionalProperties": {"type": ["string", "number", "boolean"]},
        },
    },
    "required": ["graphs"],
}


@dataclass(frozen=True)
class GraphSpec:
    name: str
    target: str
    description: str = ""


@dataclass(frozen=True)
class Project:
    folder: Path
    graphs: list[GraphSpec] = field(default_factory=list)
    dependencies: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    """Those that it was read from."""

    def import_roots(self) -> list[Path]:
        """Give the folders that the project's code is imported from, as if it were installed."""
        roots: list[Path] = []
        for dependency in [*self.dependencies, "."]:
            folder = (self.folder / dependency).resolve()
            if folder.is_dir() and dependency.startswith((".", "/")):
                is_package = (folder / "__init__.py").exists()
                roots += [folder / "src", folder, *([folder.parent] if is_package else [])]
        return [root for root in dict.fromkeys(roots) if root.is_dir()]

    def activate(self) -> None:
        conf.load()  # The project's variables are for its agents, and change no setting.
        os.environ.update(self.env, SAYSO_DATA_DIR=str(private_folder(conf.DATA_DIR)))
        sys.path[:0] = [str(root) for root in self.import_roots() if str(root) not in sys.path]


def read_project(path: Path) -> Project:
    """Read the file, or raise a Refusal that says where it is wrong."""
    text = read_text(path)
    try:
        data = values.loads(text)
        validation.check(data, _SCHEMA, at="")
        for name in data["graphs"]:
            check_agent_name(name, at=("", "graphs", name))
    except Invalid as error:
        _, *keys = error.problems[0].path
        where = f"{'.'.join(map(str, keys))}: " if keys else ""
        message = f"{path}, line {_line_of(keys, text)}: {where}{error.problems[0].message}"
        raise Refusal(message) from None
    except values.RepeatedKey as error:
        raise Refusal(f"{path}, line {_line_of([error.key] * 2, text)}: {error}") from None
    except ValueError as error:
        raise Refusal(f"{path}: {error}") from None
    folder = path.resolve().parent
    env = data.get("env") or {}
    ignored = [key for key in data if key not in (*_SCHEMA["properties"], "$schema")]
    warnings = [f"These keys of {path.name} are ignored: {', '.join(ignored)}."] if ignored else []
    return Project(
        folder=folder,
        graphs=[_spec(name, entry) for name, entry in data["graphs"].items()],
        dependencies=[entry.replace("\\", "/") for entry in data.get("dependencies", [])],
        env=_environment(env, folder, warnings),
        warnings=warnings,
        files=[path.resolve(), *([(folder / env).resolve()] if isinstance(env, str) else [])],
    )


def _spec(name: str, entry: Json) -> GraphSpec:
    entry = {"path": entry} if isinstance(entry, str) else entry
    return GraphSpec(name, entry["path"].strip().replace("\\", "/"), entry.get("description") or "")


def _environment(env: Json, folder: Path, warnings: list[str]) -> dict[str, str]:
    if isinstance(env, dict):
        return {k: v if isinstance(v, str) else values.dumps(v) for k, v in env.items()}
    path = folder / env.replace("\\", "/")
    if not path.is_file():
        warnings.append(f"The env file {env} does not exist, so it is skipped.")
        return {}
    found = dotenv_values(stream=io.StringIO(read_text(path)))
    return {name: value for name, value in found.items() if value is not None}


def _line_of(keys: list[str | int], text: str) -> int:
    position = 0
    for key in keys:
        position = max(position, text.find(values.dumps(key), position + 1))
    return text.count("\n", 0, position) + 1
