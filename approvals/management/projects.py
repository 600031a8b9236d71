"""What `serve` and `worker` share: finding the project and hosting it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.core.management import BaseCommand, CommandParser

from approvals.queries.rule_checks import orphans
from approvals.runtime.project import Project, read_project
from approvals.worker.pool import hosting

_DEFAULT = Path("langgraph.json")


def add_config_option(parser: CommandParser) -> None:
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="Default: ./langgraph.json, if it exists."
    )


def find_project(config: Path | None) -> Project:
    if config is None and not _DEFAULT.exists():
        return Project(Path.cwd(), warnings=["There is no langgraph.json here, so no agents."])
    config = config or _DEFAULT
    return read_project(config / _DEFAULT if config.is_dir() else config)


@contextmanager
def hosting_aloud(command: BaseCommand, project: Project) -> Iterator[None]:
    for warning in project.warnings:
        command.stderr.write(warning, style_func=str)
    with hosting(project) as agents:
        for agent in agents:
            command.stdout.write(f"Agent {agent.name}: {agent.error or 'ready'}")
        for rule, why in orphans():
            command.stderr.write(f"The rule “{rule.name}” guards nothing. {why}")
        yield
