"""What the worker does for cloud nodes by itself."""

import asyncio
from functools import partial

from gpudesk.core.periodic import Duty, Pause
from gpudesk.features.cloud import sent_jobs, store, waiting_jobs
from gpudesk.features.cloud.instances import Instances
from gpudesk.features.cloud.providers import provider_for
from gpudesk.features.cloud.settings import CloudSite
from gpudesk.features.cloud.wait_policy import LENGTHS_SECONDS, PolicySummary, WaitPolicy
from gpudesk.runtime.worker import Worker

BUSY_SECONDS = 3
IDLE_SECONDS = 9
LIST_SECONDS = 60
TIDY_SECONDS = 3600


class Bursting:
    def __init__(self, worker: Worker) -> None:
        self.site = CloudSite.of(worker.site)
        assert self.site.burst
        self._worker, self.burst = worker, self.site.burst
        self.policy = WaitPolicy(self.burst)
        self.instances = Instances(worker, self.burst, provider_for(self.site))
        self._saved_summary: PolicySummary | None = None

    async def round(self) -> Pause:
        worker, burst = self._worker, self.burst
        await asyncio.to_thread(self.policy.refresh)
        async with self.instances.budget_lock:
            if self.policy.summary != self._saved_summary:
                await worker.db(store.save_policy_summary, self.policy.summary)
                self._saved_summary = self.policy.summary
            # Nodes first: one that powers up has its job by then, so the snapshot shows that job.
            nodes = {node.name: node for node in await worker.reader.nodes() if node.name in burst.nodes}
            snapshot = await worker.snapshot()
            admitted = await sent_jobs.follow(worker, burst, snapshot)
            await self.instances.follow(nodes, snapshot, admitted)
            await waiting_jobs.admit(worker, burst, self.policy, snapshot, nodes)
        is_in_use = (await worker.db(store.budget_status, self.site)).promised > 0
        return Pause(BUSY_SECONDS if is_in_use else IDLE_SECONDS)


def duties(worker: Worker) -> list[Duty]:
    if not CloudSite.of(worker.site).burst:
        return []
    bursting = worker.state(Bursting)
    tidy = partial(worker.db, store.forget_decisions, worker.site.usage.keep_personal_days)
    learn = Duty(
        "read how long jobs ran", partial(bursting.policy.learn_lengths, worker.slurm), LENGTHS_SECONDS
    )
    return [
        *([learn] if bursting.burst.policy else []),
        Duty("follow the cloud nodes", bursting.round, BUSY_SECONDS),
        Duty("stop overdue instances", bursting.instances.stop_overdue, BUSY_SECONDS),
        Duty("count the instances", bursting.instances.find_strays, LIST_SECONDS),
        Duty("tidy the cloud's log", tidy, TIDY_SECONDS),
    ]
