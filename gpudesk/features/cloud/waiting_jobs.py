"""Opens the cloud to the waiting jobs that may go, and closes it to the others."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from gpudesk.adapters.slurm import cloud as slurm
from gpudesk.adapters.slurm.command import NoAnswer
from gpudesk.adapters.slurm.demands import Demand
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.nodes import Node
from gpudesk.adapters.slurm.snapshot import Snapshot, start_order
from gpudesk.features.cloud import admission, store
from gpudesk.features.cloud.admission import Verdict, clouds_of, homes_of
from gpudesk.features.cloud.budget import BudgetStatus
from gpudesk.features.cloud.settings import Burst, CloudSite
from gpudesk.features.cloud.store import Case
from gpudesk.features.cloud.waiting_rule import PAUSE, Rule
from gpudesk.runtime.worker import Worker

NEVER = -1.0


@dataclass
class Round:
    """One pass over the queue, in which each job that goes leaves less for the next."""

    burst: Burst
    rule: Rule
    choice: str
    snapshot: Snapshot
    on_premises: Collection[str]
    free_gpus: dict[str, int]
    standing: BudgetStatus
    now: float

    def decide(self, job: Job, demand: Demand | None, case: Case) -> tuple[Case, str]:
        """With the cloud partition that is to be open to the job, if any."""
        if case.state == "returned":
            return case._replace(promise=0), ""
        if reason := self._obstacle(job, demand):
            verdict = Verdict(reason)
        else:
            assert demand
            if case.patience is None:
                patience = self.rule.patience(self.choice, self.snapshot, job)
                case = case._replace(patience=NEVER if patience == math.inf else patience)
            patience = math.inf if case.patience == NEVER else case.patience or 0
            verdict = admission.judge(
                self.burst, job, demand, patience, self.now, self.free_gpus, self.standing
            )
        case = case._replace(reason=verdict.reason, restarts=job.restarts, promise=0)
        if not verdict.partition:
            # A job that Slurm holds whenever it is sent must run out of time, and not go back and forth.
            sent_at = case.sent_at if verdict.reason == admission.NOT_IN_LINE else None
            return case._replace(state="stays", sent_at=sent_at), ""
        self.free_gpus[verdict.partition] -= job.gpus
        self.standing = self.standing._replace(promised=self.standing.promised + verdict.promise)
        if self.burst.dry_run:
            return case._replace(state="would go"), ""
        sent_at = case.sent_at or self.now
        return case._replace(state="goes", promise=verdict.promise, sent_at=sent_at), verdict.partition

    def _obstacle(self, job: Job, demand: Demand | None) -> str:
        if not job.consent:
            return admission.NO_CONSENT
        if self.choice == PAUSE:
            return admission.PAUSED
        if not (demand and self.snapshot.position(job)):
            return admission.NOT_IN_LINE
        return admission.obstacle(self.burst, job, demand, self.on_premises)


async def admit(
    worker: Worker, burst: Burst, rule: Rule, snapshot: Snapshot, nodes: Mapping[str, Node]
) -> None:
    before = await worker.db(store.cases)
    if not (waiting := _candidates(burst, snapshot, before)):
        return
    consenting = {home for job in waiting if job.consent for home in job.partitions}
    demands = await slurm.demands(worker.slurm, consenting) if consenting else {}
    # One that Slurm has started since the snapshot is left to the next round.
    waiting = [job for job in waiting if job.id in demands or not job.consent or job.state != "PENDING"]
    standing = await worker.db(store.standing, CloudSite.of(worker.site), worker.clock.time())
    to_decide_anew = sum(before[job.id].promise for job in waiting if job.id in before)
    this_round = Round(
        burst,
        rule,
        await worker.db(store.choice),
        snapshot,
        await _on_premises(worker),
        admission.free_gpus(burst, nodes),
        standing._replace(promised=standing.promised - to_decide_anew),
        worker.clock.time(),
    )
    after, to_open = dict(before), []
    for job in waiting:
        case = before.get(job.id) or Case(job.id, await worker.unix_accounts.name_of(job.uid))
        after[job.id], partition = this_round.decide(job, demands.get(job.id), case)
        if partition and clouds_of(burst, job) != [partition]:
            to_open.append((job, partition))
        elif not partition and clouds_of(burst, job):
            try:
                await slurm.set_partitions(worker.slurm, job.id, *homes_of(burst, job))
            except NoAnswer:
                after[job.id] = case
    # The records never promise less than Slurm may use: the cloud is closed before they change, and opened after.
    await worker.db(store.save_cases, before, after)
    for job, partition in to_open:
        try:
            await slurm.set_partitions(worker.slurm, job.id, *homes_of(burst, job), partition)
        except NoAnswer as failure:
            reason = f"Slurm would not send it to the cloud ({failure.detail})."
            refused = after[job.id]._replace(state="returned", reason=reason)
            await worker.db(store.save_cases, {job.id: after[job.id]}, {job.id: refused})


def _candidates(burst: Burst, snapshot: Snapshot, known: Collection[str]) -> list[Job]:
    """Those that have been sent come first, and then the others in the queue's order."""
    relieved = {cloud.relieves for cloud in burst.partitions.values()}

    def counts(job: Job) -> bool:
        # A job has no reason until Slurm has tried to start it.
        is_stuck = (
            job.gpus and job.reason and snapshot.position(job) and relieved.intersection(job.partitions)
        )
        return bool(job.id in known or clouds_of(burst, job) or is_stuck)

    waiting = (job for job in snapshot.jobs.values() if job.is_waiting and counts(job))
    return sorted(waiting, key=lambda job: (not clouds_of(burst, job), start_order(job)))


async def _on_premises(worker: Worker) -> set[str]:
    data_sets = [*(await worker.records()).data_sets, *worker.site.data_sets()]
    return {one.name for one in data_sets if one.on_premises}
