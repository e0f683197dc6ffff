"""slurmctld's jobs, nodes and reservations.

It starts what fits, in the order of priority. Of the site's rules it holds only who has an open association with
which QOS, and how many jobs of a QOS a user may run. The other limits, the job filter and preemption are the real
Slurm's to show.
"""

import itertools
import math
from dataclasses import dataclass, field, replace

from support.fakes.slurm_accounting import Accounting, Failed

MIN_JOB_AGE = 300
REQUEUE_DELAY = 120


@dataclass
class Job:
    id: str
    user: str
    uid: int
    account: str
    partition: str
    qos: str = "normal"
    name: str = "wrap"
    comment: str = ""
    script: str = ""
    kind: str = "gpu"
    """Or "shard"."""
    model: str = ""
    count: int = 0
    cpus: int = 1
    memory_mb: int = 1024
    minutes: int = 60
    required_node: str = ""
    reservation: str = ""
    may_requeue: bool = True
    is_held: bool = False
    after: str = ""
    """The job whose end it waits for."""
    nice: int = 0
    state: str = "PENDING"
    reason: str = "None"
    node: str = ""
    given_model: str = ""
    restarts: int = 0
    exit_code: int = 0
    signal: int = 0
    submit: int = 0
    eligible: int = 0
    start: int | None = None
    end: int | None = None

    @property
    def is_on_node(self):
        return self.state in ("RUNNING", "SUSPENDED")

    @property
    def has_ended(self):
        return not self.is_on_node and self.state != "PENDING"


@dataclass
class Node:
    name: str
    cpus: int
    memory_mb: int
    gpus: dict[str, int]
    partitions: list[str]
    flags: set[str] = field(default_factory=set)
    """Of "down" and "drain"."""
    reason: str = ""


@dataclass
class Reservation:
    nodes: list[str]
    start: int
    end: int
    accounts: list[str]


class Controller:
    def __init__(self, site, clock):
        self.site, self.clock, self.accounting = site, clock, Accounting()
        self.jobs, self.reservations = {}, {}
        self.nodes = {
            name: Node(
                *(name, node.cpus, node.memory_gb * 1024, node.gpus),
                [partition for partition, own in site.partitions.items() if name in own.nodes],
            )
            for name, node in site.nodes.items()
        }
        self.past_runs = []
        """Every run that is over, oldest first."""
        self.on_start = self.on_end = lambda job: None
        self._ids = itertools.count(1)

    @property
    def now(self):
        return int(self.clock.time())

    def submit(self, user, uid, account="", qos="", partition="", **wishes):
        account = account or self.accounting.default_accounts.get(user, "")
        if (own := self.accounting.associations.get((account, user))) is None:
            raise _not_taken("Invalid account or account/partition combination specified")
        if (qos := qos or own.get("DefaultQOS") or "normal") not in own["QOS"].split(","):
            raise _not_taken("Invalid qos specification")
        if own.get("GrpSubmitJobs") == "0":
            raise _not_taken("Job violates accounting/QOS policy", "AssocGrpSubmitJobsLimit")
        if (partition := partition or next(iter(self.site.partitions))) not in self.site.partitions:
            raise _not_taken("Invalid partition name specified")
        job = Job("", user, uid, account, partition, qos, submit=self.now, eligible=self.now, **wishes)
        if not any(self._model_that_fits(job, node, []) is not None for node in self._nodes_for(job)):
            raise _not_taken("Requested node configuration is not available")
        job.id = str(next(self._ids))
        self.jobs[job.id] = job
        return job

    def finish(self, job, state, exit_code=0, signal=0, at=None):
        was_on_node = job.is_on_node
        job.state, job.exit_code, job.signal, job.end = state, exit_code, signal, at or self.now
        self.past_runs.append(replace(job))
        if was_on_node:
            self.on_end(job)

    def requeue(self, job, why="REQUEUED"):
        self.finish(job, why)
        job.state, job.node, job.start, job.end = "PENDING", "", None, None
        job.restarts, job.submit, job.eligible = job.restarts + 1, self.now, self.now + REQUEUE_DELAY

    def priority(self, job):
        qos = int(self.accounting.qos.get(job.qos, {}).get("Priority") or 0)
        return 0 if job.is_held else max(1, 10_000 * qos - job.nice)

    def jobs_on(self, node):
        return [job for job in self.jobs.values() if job.is_on_node and job.node == node.name]

    def catch_up(self):
        """Time limits that have passed free their GPUs at that moment, however far the clock has jumped."""
        while due := [job for job in self.jobs.values() if job.state == "RUNNING" and job.end <= self.now]:
            first = min(due, key=lambda job: job.end)
            self.finish(first, "TIMEOUT", at=first.end)
            self._start_what_fits(first.end)
        self.reservations = {name: one for name, one in self.reservations.items() if one.end > self.now}
        self._start_what_fits(self.now)
        for job in list(self.jobs.values()):
            if job.has_ended and job.end + MIN_JOB_AGE < self.now:
                del self.jobs[job.id]

    def _start_what_fits(self, now):
        blocked = set()
        waiting = [job for job in self.jobs.values() if job.state == "PENDING"]
        for job in sorted(waiting, key=lambda job: (-self.priority(job), int(job.id))):
            job.reason = self._obstacle(job, now) or self._start(job, now)
            if job.reason == "Resources":
                job.reason = "Priority" if job.partition in blocked else "Resources"
                blocked.add(job.partition)

    def _obstacle(self, job, now):
        running = sum(
            one.is_on_node and (one.user, one.qos) == (job.user, job.qos) for one in self.jobs.values()
        )
        obstacles = {
            "JobHeldUser": job.is_held,
            "Dependency": job.after in self.jobs and not self.jobs[job.after].has_ended,
            "BeginTime": job.eligible > now,
            "QOSMaxJobsPerUserLimit": running
            >= float(self.accounting.qos[job.qos].get("MaxJobsPU") or "inf"),
        }
        return next((reason for reason, holds in obstacles.items() if holds), "")

    def _start(self, job, now):
        """The reason, which is "None" once it runs."""
        nodes = [node for node in self._nodes_for(job) if not node.flags]
        if not nodes:
            return f"ReqNodeNotAvail, UnavailableNodes:{','.join(node.name for node in self._nodes_for(job))}"
        if not (nodes := [node for node in nodes if self._is_open(node, job, now)]):
            return "ReqNodeNotAvail, May be reserved for other job"
        for node in sorted(nodes, key=lambda node: sum(one.cpus for one in self.jobs_on(node)) - node.cpus):
            if (model := self._model_that_fits(job, node, self.jobs_on(node))) is not None:
                job.state, job.node, job.given_model = "RUNNING", node.name, model
                job.start, job.end = now, now + job.minutes * 60
                self.on_start(job)
                return "None"
        return "Resources"

    def _nodes_for(self, job):
        nodes = (node for node in self.nodes.values() if job.required_node in ("", node.name))
        return [node for node in nodes if not set(job.partition.split(",")).isdisjoint(node.partitions)]

    def _is_open(self, node, job, now):
        return all(
            job.account in one.accounts and one.start <= now
            for one in self.reservations.values()
            if node.name in one.nodes and one.start < now + job.minutes * 60 and now < one.end
        )

    def _model_that_fits(self, job, node, others):
        """Empty for a job without a GPU, and None if it does not fit."""
        jobs = [job, *others]
        if sum(one.cpus for one in jobs) > node.cpus or sum(one.memory_mb for one in jobs) > node.memory_mb:
            return None
        if not job.count:
            return ""
        for model, count in node.gpus.items():
            whole, shards = in_use([replace(job, given_model=model), *others], model)
            per_gpu = self.site.gpus[model].shares
            taken = whole + math.ceil(shards / (per_gpu or 1))
            if job.model in ("", model) and (per_gpu or not shards) and taken <= count:
                return model
        return None


def in_use(jobs, model):
    """Whole GPUs, and shards."""
    return [
        sum(j.count for j in jobs if (j.kind, j.given_model) == (kind, model)) for kind in ("gpu", "shard")
    ]


def _not_taken(why, limit=""):
    first = f"sbatch: error: {limit}\n" if limit else ""
    return Failed(f"{first}sbatch: error: Batch job submission failed: {why}\n")
