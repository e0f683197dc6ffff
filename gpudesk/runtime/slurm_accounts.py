"""Keeps Slurm's accounting in step with the site file, FreeIPA's groups and the records."""

import contextlib
from collections.abc import Collection
from dataclasses import replace

from gpudesk.adapters.freeipa.connection import Unreachable
from gpudesk.core.database import directory_cache, events, marks
from gpudesk.core.errors import Refusal
from gpudesk.core.periodic import Duty
from gpudesk.policy.associations import Member
from gpudesk.runtime import accounts_sync, gpu_hours
from gpudesk.runtime.worker import Worker, log

GROUPS_SECONDS = 20
HOURS_SECONDS = 60
# Slurm is asked only when something has changed, and this often to catch changes made by hand.
DRIFT_SECONDS = 600
MOST_NAMED = 5
MARK = "applied to Slurm"
LATER = "gpudesk keeps trying. Once Slurm has taken it:"


async def reconcile_accounts(worker: Worker, even_if_unchanged: bool = False) -> None:
    async with worker.lock("Slurm's accounts"):
        records = await worker.records()
        try:
            facts = accounts_sync.Facts(
                await worker.people.groups_of_members([*worker.site.groups, *records.groups]), records
            )
        except Unreachable:
            if not worker.applied:
                raise
            # A grant or a course ends on time all the same.
            facts = replace(worker.applied, records=records)
        turns = await accounts_sync.account_turns(worker.site, worker.slurm, worker.unix_accounts, records)
        facts = replace(facts, gpu_minutes=worker.gpu_minutes, turns=turns)
        if even_if_unchanged or facts != worker.applied:
            members = {project.name: facts.members_of(project.name) for project in records.projects}
            await worker.db(directory_cache.replace, "members", members)
            if not worker.applied:
                worker.drift.load(await worker.db(marks.read, MARK) or {})
            try:
                await accounts_sync.apply(
                    worker.site,
                    worker.slurm,
                    worker.unix_accounts,
                    facts,
                    lambda step: log.info("sacctmgr %s", " ".join(step)),
                    worker.drift,
                )
                worker.failed_steps = ""
            except accounts_sync.StepsFailed as failure:
                if failure.cause != worker.failed_steps:
                    log.warning("%s This is tried again.", failure.cause)
                worker.failed_steps = failure.cause
            worker.applied = facts
            if undone := worker.drift.finish(is_complete=not worker.failed_steps):
                await _report(worker, undone)
            await worker.db(marks.write, MARK, worker.drift.to_save())


async def _report(worker: Worker, undone: list[str]) -> None:
    more = f", and {len(undone) - MOST_NAMED} more" if len(undone) > MOST_NAMED else ""
    text = (
        f"gpudesk has undone what was changed in Slurm by hand: {'; '.join(undone[:MOST_NAMED])}{more}. "
        "To give one person more, use the page Exceptions. For a group, change the site file."
    )
    log.warning("%s", text)
    admins: Collection[str] = ()
    with contextlib.suppress(Unreachable):
        admins = await worker.people.groups_of_members(worker.site.admin_groups)
    await worker.db(events.record, events.GPUDESK, "change undone", text, tell=admins)


async def tell_slurm(worker: Worker, done: str) -> str:
    """After a change that is on record, whether or not Slurm hears of it now."""
    try:
        await reconcile_accounts(worker)
    except Refusal as refusal:
        return f"This is saved, but not in force yet. {refusal.cause} {LATER} {done}"
    if worker.failed_steps:
        # Which step belongs to which change is not known. The steps name other people, so only the log has them.
        return (
            "This is saved, but may not be in force yet: Slurm has refused a change to its accounts. Tell the "
            f"administrator, who finds the cause in the worker's log. {LATER} {done}"
        )
    return done


def duty(worker: Worker) -> Duty:
    known: Collection[Member] = ()
    rounds = 0

    async def follow() -> None:
        nonlocal known, rounds
        counted = None
        if worker.site.slurm.parent_account and not rounds % (HOURS_SECONDS // GROUPS_SECONDS):
            counted = await gpu_hours.count(
                worker.site, worker.slurm, await worker.records(), worker.clock.time()
            )
            worker.gpu_minutes = counted.minutes
        used_up = (
            known
            if rounds % (HOURS_SECONDS // GROUPS_SECONDS)
            else await accounts_sync.without_hours(worker.site, worker.slurm)
        )
        is_due = rounds % (DRIFT_SECONDS // GROUPS_SECONDS) == 0
        await reconcile_accounts(worker, is_due or used_up != known or bool(worker.failed_steps))
        known, rounds = used_up, rounds + 1
        if counted and (facts := worker.applied):
            await gpu_hours.end_overruns(worker.site, worker.slurm, facts.groups_of, facts.records, counted)

    return Duty("update Slurm's accounting", follow, GROUPS_SECONDS)
