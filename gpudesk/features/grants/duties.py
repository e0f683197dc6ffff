"""Ends grants on time, and brings their holders back within the limit, which Slurm cannot."""

from functools import partial

from gpudesk.adapters.slurm import control
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.core.database import events
from gpudesk.core.periodic import Duty
from gpudesk.core.wording import count
from gpudesk.features.grants import actions
from gpudesk.features.grants import store as grants
from gpudesk.features.grants.store import Grant
from gpudesk.policy.jobs_over_limit import split_at_limit
from gpudesk.policy.qos import gpu_qos
from gpudesk.runtime.slurm_accounts import reconcile_accounts
from gpudesk.runtime.worker import Worker

SECONDS = 5


async def follow_grants(worker: Worker) -> None:
    async with worker.lock(actions.LOCK):
        for grant in await worker.db(grants.unfinished):
            if grant.state in grants.OPEN and grant.ends_at < worker.clock.time():
                what = "grant" if grant.state == "granted" else "request"
                why = f"The {what} of {grant.gpus} GPUs in {grant.partition} for {grant.user} has lapsed."
                await worker.db(actions.end, worker.site, grant, events.GPUDESK, "lapsed", why)
                await reconcile_accounts(worker)
            elif grant.reclaim_at:
                await _reclaim(worker, grant)


async def _reclaim(worker: Worker, grant: Grant) -> None:
    site, records = worker.site, await worker.records()
    is_due = worker.clock.time() >= (grant.reclaim_at or 0)
    if is_due and (not worker.applied or worker.applied.records.grants != records.grants):
        # Or the holder could submit the same job again.
        await reconcile_accounts(worker)
    person = await worker.people.get(grant.user, max_age=3600)
    still_granted = records.grants.get((grant.user, grant.partition))
    limit = still_granted or (
        site.partitions[grant.partition].max_gpus if grant.partition in site.partitions else None
    )
    if person and limit:
        jobs = [
            job for job in (await worker.snapshot()).jobs_of(person.uid) if grant.partition in job.partitions
        ]
        for job in jobs:
            if job.is_waiting and (kind := gpu_qos(site).get(job.qos)) and kind.granted_in:
                qos = (
                    worker.site.names.granted_qos_of(kind.group, grant.partition, limit)
                    if still_granted
                    else worker.site.names.gpu_qos_of(kind.group)
                )
                if job.gpus > limit:
                    await _cancel(worker, grant, job, limit)
                elif job.qos != qos:
                    await control.set_qos(worker.slurm, job.id, qos)
        for job in split_at_limit(limit, jobs)[1] if is_due else []:
            await _cancel(worker, grant, job, limit)
    if is_due:
        await worker.db(grants.change, grant, reclaim_at=None)


async def _cancel(worker: Worker, grant: Grant, job: Job, limit: int) -> None:
    await control.cancel(worker.slurm, job.id)
    text = f"Job {job.id} of {grant.user} was ended, to bring them back to {count(limit, 'GPU')} in {grant.partition}."
    await worker.db(events.record, events.GPUDESK, "reclaim", text, warn=grant.user)


def duties(worker: Worker) -> list[Duty]:
    return [Duty("follow the grants", partial(follow_grants, worker), SECONDS)]
