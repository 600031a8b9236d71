"""What `serve` and `worker` share: finding the project and hosting it."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings
from django.core.management import CommandParser

from approvals.conf import conf
from approvals.hosting.project import Project, read_project
from approvals.management.base import SaysoCommand, without_garbage_collection
from approvals.reviews.rules.checks import orphans

_DEFAULT = Path("langgraph.json")
_SECONDS_TO_EXIT = 3


def add_config_option(parser: CommandParser) -> None:
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="Default: ./langgraph.json, if it exists."
    )


def find_project(config: Path | None) -> Project:
    path = config_path(config)
    if not (config or conf.CONFIG or path.exists()):
        warnings = ["There is no langgraph.json here, so no agents."]
        return Project(Path.cwd(), warnings=warnings, files=[path.resolve()])
    return read_project(path)


def config_path(config: Path | None) -> Path:
    given = config or conf.CONFIG or Path(getattr(settings, "BASE_DIR", ""))
    return given / _DEFAULT if given.is_dir() else given


@contextmanager
def hosting_aloud(command: SaysoCommand, project: Project) -> Iterator[None]:
    with without_garbage_collection():
        from approvals.hosting.worker import hosting  # LangGraph is slow to load.

    for warning in project.warnings:
        command.warn(warning)
    with hosting(project) as agents:
        for agent in agents:
            command.stdout.write(f"Agent {agent.name}: {agent.error or 'ready'}")
        for rule, why in orphans():
            command.stderr.write(f"The rule “{rule.name}” guards nothing. {why}")
        yield


def exit_soon() -> None:
    """Python waits for every thread on the way out, and an agent's may be hung for good."""
    timer = threading.Timer(_SECONDS_TO_EXIT, os._exit, [0])
    timer.daemon = True
    timer.start()
