"""Extends a running notebook."""

import asyncio
from contextlib import AsyncExitStack

from pydantic import Field

from gpudesk.adapters.slurm import notebook_jobs
from gpudesk.adapters.slurm.control import set_time_limit
from gpudesk.adapters.slurm.demands import demands
from gpudesk.adapters.slurm.node_details import node_details
from gpudesk.adapters.slurm.watcher import watcher_for
from gpudesk.core.durations import in_words
from gpudesk.core.errors import Unavailable
from gpudesk.core.forms import Form
from gpudesk.features.notebooks.end_message import report_end
from gpudesk.policy.time_extension import extra_time, not_yours
from gpudesk.runtime import hooks
from gpudesk.runtime.worker import Action, Actor, Worker, log


class Extension(Form):
    job_id: str
    minutes: int = Field(ge=1)


async def extend(worker: Worker, actor: Actor, form: Extension) -> str:
    user = actor.name
    if form.job_id not in (await worker.db(notebook_jobs.read)).values():
        raise not_yours(form.job_id)
    try:
        uid = (await asyncio.to_thread(worker.unix_accounts.by_name, user)).pw_uid
    except KeyError:
        raise Unavailable("The worker cannot look your account up.", "Tell the administrator.") from None
    person = await worker.people.get(user, max_age=60) if worker.site.slurm.has_own_accounts else None
    # A watcher of its own, so that even the reservations are fresh.
    watcher = watcher_for(worker.site, worker.slurm, log, worker.clock)
    if (limits := await watcher.limits.recent(0)) is None:
        raise watcher.limits.problem or AssertionError
    # Two extensions that each leave room for a waiting job may not do so together.
    async with worker.lock("extensions"), AsyncExitStack() as paid:
        if (snapshot := await watcher.snapshot.recent(0)) is None:
            raise watcher.snapshot.problem or AssertionError
        if snapshot.hides_jobs or snapshot.hides_nodes:
            raise Unavailable(
                "Slurm does not let gpudesk extend notebooks on this cluster.",
                "Save your work, and start a new notebook when this one ends.",
            )
        nodes, wants = await asyncio.gather(node_details(worker.slurm), demands(worker.slurm))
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
            (await worker.records()).extras_of(user),
        )
        job, minutes = snapshot.jobs[form.job_id], extra.minutes
        for pay in hooks.PAY_EXTENSION.of(worker.site):
            minutes = await paid.enter_async_context(pay(worker, job, minutes))
        await set_time_limit(worker.slurm, job.id, (job.minutes or 0) + minutes)
    why = "This month's cloud budget has no room for more." if minutes < extra.minutes else extra.why_no_more
    return f"Your notebook runs {in_words(minutes * 60)} longer. {why}".strip()


# They work while FreeIPA is down.
ACTIONS = {"extend": Action(extend, needs_groups=False), "report-end": Action(report_end, needs_groups=False)}
