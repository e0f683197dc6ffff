"""Drains and resumes nodes and stops jobs, for admins."""

from typing import Annotated

from pydantic import Field

from gpudesk.adapters.slurm import control
from gpudesk.adapters.slurm.node_details import NodeDetails, node_details
from gpudesk.core.database import events
from gpudesk.core.errors import Refusal
from gpudesk.core.forms import Form, Title
from gpudesk.features.cluster.overview import FAILED
from gpudesk.runtime import hooks
from gpudesk.runtime.worker import Action, Actor, Worker


class WhichNode(Form):
    node: Title


class Drain(WhichNode):
    reason: Title


class WhichJob(Form):
    job: Annotated[str, Field(max_length=40)]


async def drain(worker: Worker, actor: Actor, form: Drain) -> str:
    await _node(worker, actor, form)
    await control.drain(worker.slurm, form.node, f"{form.reason} ({actor.name})")
    await worker.db(
        events.record, actor.name, "node drained", f"{actor.name} drained {form.node}: {form.reason}"
    )
    return f"{form.node} takes no new jobs. Those that run there go on."


async def resume(worker: Worker, actor: Actor, form: WhichNode) -> str:
    if not (await _node(worker, actor, form)).node.states & {"drain", *FAILED}:
        raise Refusal(f"{form.node} is neither drained nor down.", "There is nothing to resume.")
    for check in hooks.BEFORE_RESUME.of(worker.site):
        await check(worker, form.node)
    await control.resume(worker.slurm, form.node)
    await worker.db(events.record, actor.name, "node resumed", f"{actor.name} resumed {form.node}.")
    return f"{form.node} takes jobs again, as soon as it answers Slurm."


async def stop_job(worker: Worker, actor: Actor, form: WhichJob) -> str:
    actor.require_admin()
    job = (await worker.snapshot()).jobs.get(form.job)
    if not job or job.has_ended:
        raise Refusal(f"There is no job {form.job} that runs or waits.", "It may just have ended.")
    await control.cancel(worker.slurm, job.id)
    owner = await worker.unix_accounts.name_of(job.uid)
    text = f"{actor.name} stopped job {job.id} of {owner}."
    await worker.db(events.record, actor.name, "job stopped", text, tell=[owner])
    return f"Job {job.id} of {owner} is stopped."


async def _node(worker: Worker, actor: Actor, form: WhichNode) -> NodeDetails:
    """By its exact name, because scontrol would also take a list, or ALL."""
    actor.require_admin()
    if not (details := (await node_details(worker.slurm)).get(form.node)):
        raise Refusal(f"Slurm has no node {form.node}.", "Reload the page.")
    return details


ACTIONS = {"drain": Action(drain), "resume": Action(resume), "stop-job": Action(stop_job)}
