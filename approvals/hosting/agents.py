"""Hosted agents: loading each one, and building its graph for a run."""

import asyncio
import copy
import inspect
import logging
from collections.abc import AsyncIterator
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    asynccontextmanager,
)
from dataclasses import dataclass, field, replace
from typing import Any, get_args, get_type_hints

from langchain_core.runnables import RunnableConfig
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel

from approvals.hosting import internals
from approvals.hosting.describing import Graph, describe_graph
from approvals.hosting.failures import describe
from approvals.hosting.importing import import_target
from approvals.hosting.loops import AgentLoop
from approvals.hosting.project import GraphSpec, Project
from approvals.hosting.storage import Storage, Store
from approvals.hosting.storage.serializers import with_serializer_of
from approvals.models import Agent
from sayso_client.shared.annotations import restore
from sayso_client.shared.secrets import has_secrets
from sayso_client.shared.values import JsonObject

logger = logging.getLogger(__name__)

_SECONDS_TO_BUILD = 60
"""How long a factory may take at start-up. Some connect to a tool server first."""


@dataclass(frozen=True)
class FactoryRuntime:
    """What LangGraph's server gives a factory that takes a `runtime`."""

    store: Store
    context: Any
    access_context: str = "threads.create_run"
    user: None = None

    @property
    def execution_runtime(self) -> "FactoryRuntime | None":
        return self if self.access_context == "threads.create_run" else None


@dataclass
class HostedAgent:
    source: Any
    """A compiled graph, or a factory that gives one."""
    storage: Storage
    loop: AgentLoop
    sync_only: bool = False
    secret_tools: JsonObject = field(default_factory=dict)
    """The schemas of those of its tools that take a secret, by name."""

    @asynccontextmanager
    async def graph(self, config: RunnableConfig, runtime: FactoryRuntime) -> AsyncIterator[Graph]:
        """Give the graph, with Sayso's checkpointer and store in place of its own."""
        async with AsyncExitStack() as stack:
            made = self.source
            if not isinstance(made, Pregel):
                made = await asyncio.to_thread(made, **_factory_arguments(made, config, runtime))
            if inspect.isawaitable(made):
                made = await made
            if isinstance(made, AbstractAsyncContextManager):
                made = await stack.enter_async_context(made)
            elif isinstance(made, AbstractContextManager):
                made = stack.enter_context(made)
            if not isinstance(made := _compiled(made), Pregel):
                raise TypeError(f"The factory gave a {type(made).__name__}, not a graph.")
            # Not `graph.copy()`, which forgets the types that strict checkpoint loading allows.
            graph = copy.copy(made)
            graph.checkpointer = with_serializer_of(made.checkpointer, self.storage.saver)
            graph.store = self.storage.store
            internals.without_output_coercion(graph)
            yield graph


def load_agents(project: Project, storage: Storage) -> tuple[dict[str, HostedAgent], list[Agent]]:
    """Give the agents that loaded, and an unsaved row that describes each agent or its error."""
    project.activate()
    loaded, rows = {}, []
    for spec in project.graphs:
        try:
            loaded[spec.name], row = _load(project, spec, storage)
        except (Exception, SystemExit) as error:
            logger.exception("The agent %s could not be loaded.", spec.name)
            row = Agent(error=describe(error))
        row.name, row.description = spec.name, spec.description or row.description
        rows.append(row)
    return loaded, rows


def _load(project: Project, spec: GraphSpec, storage: Storage) -> tuple[HostedAgent, Agent]:
    source = _compiled(import_target(project, spec.target))
    if not (isinstance(source, Pregel) or callable(source)):
        raise TypeError(f"{spec.target} is a {type(source).__name__}, not a graph or a factory.")
    agent = HostedAgent(source, storage, AgentLoop(spec.name))
    try:
        row = agent.loop.submit(_describe(agent)).result(_SECONDS_TO_BUILD)
    except BaseException:
        agent.loop.stop()
        raise
    agent.secret_tools = {name: schema for name, schema in row.tools.items() if has_secrets(schema)}
    return agent, row


async def _describe(agent: HostedAgent) -> Agent:
    runtime = FactoryRuntime(agent.storage.store, None, access_context="assistants.read")
    try:
        async with agent.graph({"configurable": {}}, runtime) as graph:
            return describe_graph(graph)
    except (KeyError, AttributeError):
        # A factory that needs a run's config can still be run. It just cannot be described.
        if isinstance(agent.source, Pregel) or not _factory_arguments(agent.source, {}, runtime):
            raise
        return Agent()


def _compiled(source: Any) -> Any:
    return source.compile() if isinstance(source, StateGraph) else source


def _factory_arguments(
    factory: Any, config: RunnableConfig, runtime: FactoryRuntime
) -> dict[str, Any]:
    """Fill the factory's parameters by their annotation or name. Other defaults stand."""
    arguments: dict[str, Any] = {}
    for parameter in inspect.signature(factory).parameters.values():
        hint = f"{parameter.name} {parameter.annotation}".lower()
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        if "runtime" in hint:
            arguments[parameter.name] = _with_typed_context(runtime, factory, parameter.name)
        elif (
            parameter.name == "config"
            or "runnableconfig" in hint
            or parameter.default is parameter.empty
        ):
            arguments[parameter.name] = config
    return arguments


def _with_typed_context(runtime: FactoryRuntime, factory: Any, parameter: str) -> FactoryRuntime:
    """A factory that takes `ServerRuntime[Context]` gets a Context, and not a dict."""
    try:
        declared = get_args(get_type_hints(factory).get(parameter))
    except NameError:
        return runtime
    while declared and get_args(declared[0]):
        declared = get_args(declared[0])
    if not declared or runtime.context is None:
        return runtime
    return replace(runtime, context=restore(runtime.context, declared[0]))
