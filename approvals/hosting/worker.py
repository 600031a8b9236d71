"""A worker: all that runs beside the web server."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from approvals.db import pubsub
from approvals.hosting import database
from approvals.hosting.agents import load_agents
from approvals.hosting.deliveries import delivering
from approvals.hosting.housekeeping import housekeeping
from approvals.hosting.project import Project
from approvals.hosting.queues import queue_for
from approvals.hosting.runner import Runner
from approvals.hosting.self_test import require_working_gate
from approvals.hosting.storage import open_storage
from approvals.models import Agent
from approvals.registry import offered
from approvals.reviews.agents.services import host_agents
from approvals.reviews.runs.recovery import recover_jobless


@contextmanager
def hosting(project: Project) -> Iterator[list[Agent]]:
    """Load the project's agents, advance their runs and deliver messages until the block ends."""
    require_working_gate()
    with ExitStack() as stack:
        stack.callback(database.disconnect)
        storage = stack.enter_context(open_storage())
        agents, descriptions = load_agents(project, storage)
        for agent in agents.values():
            stack.callback(lambda agent: agent.loop.stop(), agent)
        sign, runner = database.call(host_agents, descriptions), Runner(agents)
        database.call(recover_jobless)
        loaded = {each.pk for each in descriptions if each.name in agents}
        queue = queue_for(runner, [*loaded], {each.pk for each in descriptions} - loaded)
        stack.enter_context(pubsub.subscribed(runner.hear))
        stack.enter_context(delivering())
        stack.enter_context(housekeeping(queue, sign))
        for running in offered("worker", "running"):
            stack.enter_context(running())
        stack.enter_context(queue.delivering())
        yield descriptions
