"""On PostgreSQL, Procrastinate delivers the jobs, from an app and a schema of Sayso's own."""

import asyncio
import logging
import threading
import time
from collections.abc import Collection, Iterable, Iterator, Set
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any
from uuid import UUID

import procrastinate
import psycopg
from django.db import connection
from procrastinate.exceptions import ConnectorException, JobAborted
from procrastinate.manager import JobManager
from psycopg_pool import AsyncConnectionPool

from approvals.conf import conf
from approvals.db import jobs, locks, postgres, pubsub
from approvals.db.transactions import write_transaction
from approvals.hosting import database
from approvals.hosting.runner import Job, Runner
from approvals.reviews.runs.recovery import recover

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_BEAT_SECONDS = 2
_SILENT_SECONDS = 30
_GRACE_SECONDS = 10
"""After PostgreSQL restarts, no worker has its lock, and each needs a moment to take it again."""

# `get_stalled_jobs` goes by heartbeats alone, so a killed worker's runs would wait half a minute.
_UNDER_WAY = f"""
    WITH locked AS (
        SELECT objid FROM pg_locks
        WHERE locktype = 'advisory' AND classid = {locks.WORKERS}
            AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
    )
    SELECT job.id, job.args->>'run_id', job.args->>'job', job.worker_id,
        (
            worker.id IS NULL
            OR worker.last_heartbeat < now() - interval '{_SILENT_SECONDS}s'
            OR NOT EXISTS (SELECT FROM locked WHERE objid = job.worker_id)
        )
        -- What cut the others off may have cut this worker off too, before it has noticed.
        AND EXISTS (SELECT FROM locked WHERE objid = %s::int)
        AND pg_postmaster_start_time() < now() - interval '{_GRACE_SECONDS}s'
    FROM {jobs.SCHEMA}.procrastinate_jobs job
    LEFT JOIN {jobs.SCHEMA}.procrastinate_workers worker ON worker.id = job.worker_id
    WHERE job.status = 'doing'
"""
# `update_heartbeat` does not bring back a row that a peer has pruned.
_BEAT = f"""
    INSERT INTO {jobs.SCHEMA}.procrastinate_workers (id) OVERRIDING SYSTEM VALUE VALUES (%s)
    ON CONFLICT (id) DO UPDATE SET last_heartbeat = now()
"""


class _Manager(JobManager):
    """Procrastinate's own stops its worker at any error, and lets one queue fill every slot."""

    def __init__(self, connector: Any, runner: Runner, agent_ids: Collection[int]) -> None:
        super().__init__(connector)
        self._runner, self._agent_ids = runner, agent_ids
        self._session: psycopg.AsyncConnection[Any] | None = None
        self._options = postgres.parameters(application_name="sayso-worker")
        self._has_news = False
        self.worker_id: int | None = None
        self.trusts_locks_from = 0.0
        self.is_fetching = True
        self.held: set[int] = set()
        """The ids of the jobs that this worker has fetched, and not yet finished."""

    async def register_worker(self) -> int:
        """Nothing else tells the worker's id, which its lock is for."""
        await self.close()  # Its lock is for an earlier id.
        self.worker_id = await super().register_worker()
        await self.update_heartbeat(self.worker_id)
        return self.worker_id

    async def update_heartbeat(self, worker_id: int) -> None:
        """Beat on the session whose lock tells others at once that this worker has died."""
        try:
            if self._session is None or self._session.closed:
                self._session = await psycopg.AsyncConnection.connect(**self._options)
                await self._session.execute(
                    "SELECT pg_advisory_lock_shared(%s, %s::int)", [locks.WORKERS, worker_id]
                )
            await self._session.execute(_BEAT, [worker_id])
        except psycopg.Error as error:
            self.trusts_locks_from = time.monotonic() + _GRACE_SECONDS
            logger.warning("The worker's heartbeat failed: %s", type(error).__name__)

    async def unregister_worker(self, worker_id: int) -> None:
        """A database that is away must not turn a clean stop into an error."""
        with suppress(ConnectorException):
            await super().unregister_worker(worker_id)

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    def is_connected(self) -> bool:
        return self._session is not None and not self._session.closed

    async def listen_for_jobs(self, *, on_notification: Any, queues: Any = None) -> None:
        """Sayso's own messages say as much, with no further connection."""
        news, loop = asyncio.Event(), asyncio.get_running_loop()

        def hear(messages: Set[str]) -> None:
            if {pubsub.JOBS, pubsub.ANYTHING} & messages:
                self._has_news = True
                with suppress(RuntimeError):  # The loop has just closed.
                    loop.call_soon_threadsafe(news.set)

        with pubsub.subscribed(hear):
            while await news.wait():
                news.clear()
                await on_notification(channel="", notification={"type": "job_inserted"})

    async def fetch_job(self, queues: Iterable[str] | None, worker_id: int) -> Any:
        """Ask only for agents that have room. A worker's own `queues` are fixed at its start."""
        await asyncio.sleep(0)  # So that the job before this one has been counted.
        # The worker forgets what it hears during a fetch, and would wait for its next poll.
        while self.is_fetching:
            self._has_news, full = False, self._runner.full_agents()
            with_room = [jobs.queue_of(each) for each in self._agent_ids if each not in full]
            try:
                job = await super().fetch_job(with_room, worker_id)
            except ConnectorException:
                logger.warning("The job queue could not be read.")
                return None
            if job and job.id:
                self.held.add(job.id)
            if job or not self._has_news:
                return job
        return None

    async def finish_job(self, job: Any, status: Any, delete_job: bool) -> None:
        """One that was not done stays, to be recovered. One that was taken over has gone."""
        if status == procrastinate.jobs.Status.SUCCEEDED:
            with suppress(ConnectorException):
                await super().finish_job(job, status, delete_job=True)
        self.held.discard(job.id)


class ProcrastinateQueue:
    def __init__(self, runner: Runner, agent_ids: Collection[int]) -> None:
        self._runner, self._agents = runner, {jobs.queue_of(each): each for each in agent_ids}
        self._app = procrastinate.App(connector=procrastinate.PsycopgConnector())
        self._manager = self._app.job_manager = _Manager(self._app.connector, runner, agent_ids)
        self._app.task(name=jobs.TASK, pass_context=True)(self._advance)
        self._strays: set[int] = set()

    @contextmanager
    def delivering(self) -> Iterator[None]:
        stopping = Future[None]()
        working = self._work(postgres.parameters(), stopping)
        thread = threading.Thread(
            target=asyncio.run, args=[working], name="sayso-jobs", daemon=True
        )
        thread.start()
        try:
            yield
        finally:
            self._manager.is_fetching = False
            self._runner.stop()
            stopping.set_result(None)
            thread.join(1)

    def recover_abandoned(self) -> None:
        manager, strays = self._manager, set()
        trusts_locks = manager.is_connected() and time.monotonic() > manager.trusts_locks_from
        for pk, run_id, token, worker_id, is_dead in database.call(_under_way, manager.worker_id):
            if worker_id is not None and worker_id == manager.worker_id:
                # Its task failed, or the answer to its fetch was lost. Seen twice, it is not new.
                strays |= {pk} - manager.held
                if pk in strays & self._strays:
                    database.call(_take_over, pk, UUID(run_id), UUID(token), died=False)
            elif trusts_locks and is_dead:
                database.call(_take_over, pk, UUID(run_id), UUID(token), died=True)
        self._strays = strays

    async def _work(self, options: dict[str, Any], stopping: Future[None]) -> None:
        async def configure(session: psycopg.AsyncConnection[Any]) -> None:
            await session.execute(f"SET search_path = {jobs.SCHEMA}")

        pool: Any = AsyncConnectionPool(
            kwargs=options,
            configure=configure,
            min_size=1,
            max_size=3,
            timeout=3,
            reconnect_timeout=4,
            open=False,
        )
        async with pool, self._app.open_async(pool):
            working = asyncio.create_task(self._keep_working())
            await asyncio.wrap_future(stopping)
            working.cancel()
            await asyncio.wait([working])
            await self._manager.close()

    async def _keep_working(self) -> None:
        while True:
            try:
                await self._app.run_worker_async(
                    concurrency=conf.MAX_PARALLEL_RUNS * max(len(self._agents), 1),
                    fetch_job_polling_interval=_POLL_SECONDS,
                    abort_job_polling_interval=86_400,
                    update_heartbeat_interval=_BEAT_SECONDS,
                    stalled_worker_timeout=_SILENT_SECONDS,
                    shutdown_graceful_timeout=0.2,
                    install_signal_handlers=False,
                )
            except Exception:
                logger.exception("The job queue has stopped, and is being started again.")
            await asyncio.sleep(1)

    async def _advance(self, context: Any, run_id: str, job: str, deaths: int) -> None:
        agent_id, ended = self._agents[context.job.queue], Future[bool]()
        ended.set_running_or_notify_cancel()
        self._runner.start(Job(UUID(run_id), agent_id, UUID(job), deaths), ended.set_result)
        is_done = await asyncio.wrap_future(ended)
        if self._runner.load()[agent_id] == conf.MAX_PARALLEL_RUNS - 1:  # It has room again.
            pubsub.deliver({pubsub.JOBS})
        if not is_done:
            raise JobAborted


def _under_way(own_id: int | None) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(_UNDER_WAY, [own_id])
        return list(cursor.fetchall())


@write_transaction()
def _take_over(pk: int, run_id: UUID, token: UUID, *, died: bool) -> None:
    """With a new job, since the old one's worker may yet wake and finish the old one."""
    recover(run_id=run_id, job=token, died=died)
    with connection.cursor() as cursor:
        cursor.execute(f"DELETE FROM {jobs.SCHEMA}.procrastinate_jobs WHERE id = %s", [pk])
