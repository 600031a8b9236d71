"""The names that rules know a step by, from LangGraph's namespace of its task."""

from collections.abc import Container


def step_path(task: str) -> str:
    """`child:id|pay:id` gives `child/pay`."""
    return "/".join(part.partition(":")[0] for part in task.split("|") if not part.isdecimal())


def paths_of(task: str, nodes: Container[str]) -> list[str]:
    """Give its path from the top, and from each `@task` on the way, which goes by its own name."""
    parts = step_path(task).split("/")
    return ["/".join(parts[n:]) for n, part in enumerate(parts) if n == 0 or part not in nodes]
