"""Extends a running notebook."""

import asyncio
import pwd

from pydantic import Field

from gpudesk import notebook_jobs
from gpudesk.durations import in_words
from gpudesk.errors import Unavailable
from gpudesk.policy.extension import extra_time, not_yours
from gpudesk.slurm.control import set_time_limit
from gpudesk.slurm.demands import demands
from gpudesk.slurm.existing import watcher_for
from gpudesk.slurm.floor import node_details
from gpudesk.worker.bursting import paid_extension
from gpudesk.worker.context import Worker, log
from gpudesk.worker.forms import Form


class Extension(Form):
    job_id: str
    minutes: int = Field(ge=1)


async def extend(worker: Worker, user: str, form: Extension) -> str:
    if form.job_id not in (await worker.db(notebook_jobs.read)).values():
        raise not_yours(form.job_id)
    try:
        uid = (await asyncio.to_thread(pwd.getpwnam, user)).pw_uid
    except KeyError:
        raise Unavailable("The worker cannot look your account up.", "Tell the administrator.") from None
    person = await worker.people.get(user, max_age=60) if worker.site.slurm.has_own_accounts else None
    # A watcher of its own, so that even the reservations are fresh.
    watcher = watcher_for(worker.site, log)
    if (limits := await watcher.limits.recent(0)) is None:
        raise watcher.limits.problem or AssertionError
    async with worker.extending:
        snapshot, nodes, wants = await asyncio.gather(watcher.snapshot.recent(0), node_details(), demands())
        if snapshot is None:
            raise watcher.snapshot.problem or AssertionError
        groups = person.groups if person else ()
        extra = await asyncio.to_thread(
            extra_time,
            worker.site,
            snapshot,
            limits,
            user,
            uid,
            form.job_id,
            form.minutes,
            groups,
            nodes,
            wants,
        )
        job = snapshot.jobs[form.job_id]
        async with paid_extension(worker, job, extra.minutes) as minutes:
            await set_time_limit(job.id, (job.minutes or 0) + minutes)
    why = "This month's cloud budget has no room for more." if minutes < extra.minutes else extra.why_no_more
    return f"Your notebook runs {in_words(minutes * 60)} longer. {why}".strip()
