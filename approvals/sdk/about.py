"""How an agent introduces itself in the dashboard."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from langgraph.pregel import Pregel

G = TypeVar("G", bound="Pregel[Any, Any, Any, Any]")

METADATA_KEY = "sayso_about"


def about(
    graph: G, description: str, *, notice: str = "", examples: Mapping[str, Any] | None = None
) -> G:
    """Give a copy of the graph that carries a description for the people who use it.

    `notice` is shown beside everything that the agent does. `examples` maps a short
    label to an input, which the start form offers.
    """
    details = {"description": description, "notice": notice, "examples": dict(examples or {})}
    return graph.with_config(metadata={METADATA_KEY: details})
