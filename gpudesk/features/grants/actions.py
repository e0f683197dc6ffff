"""Asking for more GPUs, deciding, objecting and giving them back."""

from datetime import date

from sqlalchemy import Connection

from gpudesk.core import database
from gpudesk.core.database import events
from gpudesk.core.durations import local
from gpudesk.core.errors import NotAllowed, Refusal
from gpudesk.core.forms import Form, Id, Line, Words, end_of_day
from gpudesk.core.settings.site import BaseSite
from gpudesk.core.wording import count
from gpudesk.features.grants import store as grants
from gpudesk.features.grants.store import Grant
from gpudesk.policy import node_limits
from gpudesk.runtime.slurm_accounts import tell_slurm
from gpudesk.runtime.worker import Action, Actor, Worker

REQUESTS_PER_DAY = 10
RELOAD = "Reload the page to see where it stands."


class Ask(Form):
    partition: str
    gpus: int
    reason: Words
    last_day: date


class Change(Form):
    grant: Id
    comment: Line = ""


async def ask(worker: Worker, actor: Actor, form: Ask) -> str:
    site = worker.site
    partition = site.partitions.get(form.partition)
    if not (
        partition and partition.approval and form.partition in site.partitions_of(site.group_of(actor.groups))
    ):
        raise NotAllowed("You cannot ask for GPUs in this partition.", "The Rules page lists yours.")
    fewest, most = (partition.max_gpus or 0) + 1, node_limits.most_granted(site, form.partition)
    if not fewest <= form.gpus <= most:
        elsewhere = site.rules.larger_centre if form.gpus > most else None
        raise Refusal(
            f"You cannot ask for {form.gpus} GPUs.", f"Ask for {fewest} to {most}. {elsewhere or ''}".strip()
        )
    ends_at = end_of_day(site, worker.clock, form.last_day, partition.approval.max_days)
    approvers = await worker.people.groups_of_members(partition.approval.approvers)

    def write(connection: Connection) -> None:
        own = [grant for grant in grants.recent(connection) if grant.user == actor.name]
        if any(grant.state == "asked" and grant.partition == form.partition for grant in own):
            raise Refusal("You have a request there that is not decided yet.", "Withdraw that one first.")
        if sum(grant.asked_at > worker.clock.time() - 86400 for grant in own) >= REQUESTS_PER_DAY:
            raise NotAllowed(f"You have asked {REQUESTS_PER_DAY} times in a day.", "Talk to an approver.")
        grants.add(connection, user=actor.name, ends_at=ends_at, **form.model_dump(exclude={"last_day"}))
        text = (
            f"{actor.name} asks for {form.gpus} GPUs in {form.partition} until {form.last_day}: {form.reason}"
        )
        events.record(connection, actor.name, "GPUs asked for", text, tell=approvers)

    await worker.db(write)
    return "Your request has gone to the approvers."


async def approve(worker: Worker, actor: Actor, form: Change) -> str:
    grant = await _to_decide(worker, actor, form)
    site = worker.site
    team = await worker.people.groups_of_members(
        [g for g in site.groups if grant.partition in site.partitions_of(g)]
    )

    def write(connection: Connection) -> None:
        for earlier in grants.unfinished(connection):
            if (earlier.user, earlier.partition, earlier.state) == (grant.user, grant.partition, "granted"):
                grants.change(
                    connection, earlier, state="replaced", reclaim_at=(due := reclaim_time(connection, site))
                )
                cut = f"Jobs of {grant.user} beyond the new {grant.gpus} GPUs are ended at {local(site.zone, due)}."
                if grant.gpus < earlier.gpus:
                    events.record(connection, actor.name, "GPUs replaced", cut, warn=grant.user)
        grants.change(connection, grant, state="granted", changed_by=actor.name)
        text = f"{actor.name} granted {_words(site, grant)}. The reason: {grant.reason} {_comment(form)}"
        events.record(connection, actor.name, "GPUs granted", text.strip(), tell={grant.user, *team})

    await worker.db(write)
    return await tell_slurm(worker, f"You have granted {_words(site, grant)}.")


async def deny(worker: Worker, actor: Actor, form: Change) -> str:
    grant = await _to_decide(worker, actor, form)

    def write(connection: Connection) -> None:
        grants.change(connection, grant, state="denied", changed_by=actor.name)
        text = f"{actor.name} denied {_words(worker.site, grant)}. {_comment(form)}"
        events.record(connection, actor.name, "GPUs denied", text.strip(), tell=[grant.user])

    await worker.db(write)
    return "You have denied the request."


async def object_to(worker: Worker, actor: Actor, form: Change) -> str:
    site, grant = worker.site, await _find(worker, form, "granted")
    if grant.partition not in site.partitions_of(site.group_of(actor.groups)) and not _may_decide(
        site, actor, grant
    ):
        raise NotAllowed("Only those who share these GPUs can object.", "Talk to an approver.")
    why = f"{actor.name} objected to the grant of {_words(site, grant)}. {_comment(form)}"
    await worker.db(end, site, grant, actor.name, "objected", why)
    return await tell_slurm(worker, f"The grant has ended, and {grant.user} is warned.")


async def give_up(worker: Worker, actor: Actor, form: Change) -> str:
    grant = await _find(worker, form, *grants.OPEN)
    if grant.user != actor.name:
        raise NotAllowed("This request is not yours.", RELOAD)
    state = "withdrawn" if grant.state == "asked" else "returned"
    await worker.db(
        end,
        worker.site,
        grant,
        actor.name,
        state,
        f"{actor.name} no longer needs the {grant.gpus} GPUs in {grant.partition}.",
    )
    return await tell_slurm(worker, "You have given it up.")


def end(connection: Connection, site: BaseSite, grant: Grant, actor: str, state: str, why: str) -> None:
    reclaim_at = reclaim_time(connection, site) if grant.state == "granted" else None
    grants.change(connection, grant, state=state, changed_by=actor, reclaim_at=reclaim_at)
    if reclaim_at and (partition := site.partitions.get(grant.partition)) and partition.max_gpus:
        limit = count(partition.max_gpus, "GPU")
        why = f"{why.strip()} Jobs beyond {limit} there are ended at {local(site.zone, reclaim_at)}."
    kind = "objection" if state == "objected" else f"GPUs {state}"
    approver = [grant.changed_by] if grant.changed_by and state == "objected" else []
    events.record(
        connection, actor, kind, why, tell=[grant.user, *approver], warn=grant.user if reclaim_at else ""
    )


def reclaim_time(connection: Connection, site: BaseSite) -> float:
    return database.now(connection) + site.scheduling.grace_minutes * 60


async def _find(worker: Worker, form: Change, *states: str) -> Grant:
    grant = await worker.db(grants.get, form.grant)
    if not grant or grant.state not in states or grant.ends_at < worker.clock.time():
        raise Refusal("Something else has happened to this request meanwhile.", RELOAD)
    return grant


async def _to_decide(worker: Worker, actor: Actor, form: Change) -> Grant:
    grant = await _find(worker, form, "asked")
    if not _may_decide(worker.site, actor, grant):
        raise NotAllowed("Only an approver can decide this.", "Wait for one.")
    if grant.user == actor.name:
        raise NotAllowed(
            "Nobody decides their own request.", "Wait for another approver, or an administrator."
        )
    return grant


def _may_decide(site: BaseSite, actor: Actor, grant: Grant) -> bool:
    approval = (partition := site.partitions.get(grant.partition)) and partition.approval
    return actor.is_admin or bool(approval and actor.groups & set(approval.approvers))


def _words(site: BaseSite, grant: Grant) -> str:
    return f"{grant.gpus} GPUs in {grant.partition} to {grant.user} until {local(site.zone, grant.ends_at)}"


def _comment(form: Change) -> str:
    return (
        form.comment
        and f"Their comment: \N{LEFT DOUBLE QUOTATION MARK}{form.comment}\N{RIGHT DOUBLE QUOTATION MARK}"
    )


LOCK = "grants"
ACTIONS = {
    "ask": Action(ask, (LOCK,)),
    "approve": Action(approve, (LOCK,)),
    "deny": Action(deny, (LOCK,)),
    "object": Action(object_to, (LOCK,)),
    "give-up": Action(give_up, (LOCK,)),
}
