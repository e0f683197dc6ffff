"""Which jobs are notebooks. Anyone can write a notebook's tag into a job's comment, so the hub's word counts."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.nodes import Node
from gpudesk.adapters.slurm.reader import Reader
from gpudesk.core.database import directory_cache, transact
from gpudesk.core.errors import Unavailable

PATIENCE_SECONDS = 1


def save(connection: sa.Connection, job_ids: Mapping[str, str]) -> None:
    """By launch. An id is empty until sbatch has answered."""
    directory_cache.replace(connection, "notebook", job_ids)


def read(connection: sa.Connection) -> dict[str, str]:
    return directory_cache.read(connection, "notebook")


class CheckedReader:
    """Takes a notebook's tag off the jobs that the hub has not started, for whatever shows jobs."""

    def __init__(self, reader: Reader, engine: sa.Engine) -> None:
        self._reader, self._engine = reader, engine

    async def nodes(self) -> Sequence[Node]:
        return await self._reader.nodes()

    async def jobs(self) -> Sequence[Job]:
        jobs = await self._reader.jobs()
        claims = {job.id: job.tag.launch for job in jobs if job.tag and job.tag.kind == "notebook"}
        if claims:
            # The queue is shown without the database too.
            with contextlib.suppress(Unavailable, TimeoutError):
                async with asyncio.timeout(PATIENCE_SECONDS):
                    known = await transact(self._engine, read)
                false = {job_id for job_id, launch in claims.items() if known.get(launch) not in ("", job_id)}
                return [job._replace(tag=None) if job.id in false else job for job in jobs]
        return jobs
