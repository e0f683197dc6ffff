"""Slurm's power saving and a provider, on a clock that the test turns: hours of bursting in a second."""

import asyncio
from types import SimpleNamespace

from gpudesk.adapters.slurm.command import NoAnswer
from gpudesk.adapters.slurm.demands import Demand
from gpudesk.adapters.slurm.gres import Gres
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.nodes import Node
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.adapters.unix_accounts import UnixAccounts
from gpudesk.core.clock import SYSTEM_CLOCK
from gpudesk.features.cloud.providers.base import ProviderError
from gpudesk.runtime.records import read_records

# Mid-month, so that no test meets a new budget by chance.
MID_MONTH = 1_797_300_000


class World:
    """The premises are always full. It stands in for the worker, its reader of Slurm, and the provider."""

    def __init__(self, site, connection):
        self.site, self.connection, self.now = site, connection, MID_MONTH
        self.jobs, self.submitted, self.run_seconds = {}, {}, {}
        self.power = dict.fromkeys(site.burst.nodes, ("powered_down", 0))
        self.instances, self.bill = {}, 0.0
        self.slurm_is_down = self.starts_fail = self.boots_hang = False
        self.people = SimpleNamespace(groups_of_members=self._admins)
        self.slurm, self.clock, self.unix_accounts, self.reader = None, SYSTEM_CLOCK, UnixAccounts(), self
        self.bursting = None

    def submit(self, minutes, run_seconds, consent="gpudesk-cloud"):
        job_id = str(len(self.submitted) + 1)
        asked = {"minutes": minutes, "gpus": 1, "gpu_model": "v100", "consent": consent}
        self.jobs[job_id] = Job(job_id, 0, "PENDING", "Resources", ("v100",), priority=1, **asked)
        self.submitted[job_id], self.run_seconds[job_id] = self.now, run_seconds
        return job_id

    def pass_time(self, seconds):
        self.now += seconds
        self.bill += sum(self.site.burst.nodes[node].per_hour for node in self.instances) * seconds / 3600
        for node in () if self.slurm_is_down else self.power:
            self._schedule(node)

    def _schedule(self, node):
        (state, since), job, burst = self.power[node], self._job_on(node), self.site.burst
        limits = {"powering_up": burst.boot_minutes, "idle": burst.idle_minutes}
        if job and job.state == "RUNNING" and self.now >= min(job.end, job.start + self.run_seconds[job.id]):
            del self.jobs[job.id]
            self.power[node] = ("idle", self.now)
        elif state == "powering_up" and node in self.instances and not self.boots_hang:
            self._run(node, job)
        elif state in limits and self.now > since + limits[state] * 60:
            self._power_down(node)
        elif not job and (
            sent := [j for j in self.jobs.values() if j.is_waiting and "cloud" in j.partitions]
        ):
            if state == "idle":
                self._run(node, sent[0])
            else:
                self.jobs[sent[0].id] = sent[0]._replace(state="CONFIGURING", node=node)
                self.power[node] = ("powering_up", self.now)

    def _job_on(self, node):
        return next((job for job in self.jobs.values() if job.node == node), None)

    def _run(self, node, job):
        times = {"start": self.now, "end": self.now + job.minutes * 60}
        self.jobs[job.id] = job._replace(state="RUNNING", node=node, **times)
        self.power[node] = ("allocated", self.now)

    def _power_down(self, node):
        if job := self._job_on(node):
            self.jobs[job.id] = job._replace(state="PENDING", node="", restarts=job.restarts + 1)
        self.power[node] = ("powered_down", self.now)

    def _answer(self):
        if self.slurm_is_down:
            raise NoAnswer("slurmctld is down")

    async def nodes(self):
        self._answer()
        gpu = (Gres("gpu", "v100", 1),)
        return [
            Node(name, frozenset({"cloud"}), frozenset({state}), gpu, gpu if self._job_on(name) else ())
            for name, (state, _) in self.power.items()
        ]

    async def snapshot(self):
        return Snapshot(list(self.jobs.values()), await self.nodes(), self.now)

    async def demands(self, slurm, _):
        waiting = (job.id for job in self.jobs.values() if job.is_waiting)
        return {job_id: Demand(1, 1024, submitted_at=self.submitted[job_id]) for job_id in waiting}

    async def set_partitions(self, slurm, job_id, *partitions):
        self.jobs[job_id] = self.jobs[job_id]._replace(partitions=partitions)

    async def power_down(self, slurm, node):
        self._power_down(node)

    async def ignore(self, *_):
        pass

    async def start(self, node):
        self.instances.setdefault(node, self.now)
        if self.starts_fail:
            raise ProviderError("The call timed out, and took effect all the same")

    async def stop(self, node):
        self.instances.pop(node, None)

    async def running(self):
        return set(self.instances)

    async def db(self, work, *arguments, **options):
        await asyncio.sleep(0)
        return work(self.connection, *arguments, **options)

    def state(self, kind):
        return self.bursting

    async def records(self):
        return read_records(self.connection, self.site)

    async def _admins(self, _):
        return ["admin1"]
