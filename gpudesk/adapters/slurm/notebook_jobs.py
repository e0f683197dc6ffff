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


def save(connection: sa.Connection, job_ids: Mapping[str, str], on_demand: Mapping[str, str]) -> None:
    """Both by launch. An id is empty until sbatch has answered. `on_demand` has the profiles that are."""
    directory_cache.replace(connection, "notebook", job_ids)
    directory_cache.replace(connection, "on-demand", on_demand)


def read(connection: sa.Connection) -> dict[str, str]:
    return directory_cache.read(connection, "notebook")


def _read_both(connection: sa.Connection) -> tuple[dict[str, str], dict[str, str]]:
    return read(connection), directory_cache.read(connection, "on-demand")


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
                    known, on_demand = await transact(self._engine, _read_both)

                def checked(job: Job, launch: str) -> Job:
                    is_true = known.get(launch) in ("", job.id)
                    return (
                        job._replace(on_demand=on_demand.get(launch, ""))
                        if is_true
                        else job._replace(tag=None)
                    )

                return [checked(job, claims[job.id]) if job.id in claims else job for job in jobs]
        return jobs
