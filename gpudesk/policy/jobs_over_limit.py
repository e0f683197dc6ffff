"""The jobs that break a rule which Slurm cannot hold by itself."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gpudesk.adapters.slurm.jobs import Job
from gpudesk.core.settings.site import BaseSite
from gpudesk.policy import node_limits


class FullNode(NamedTuple):
    job: Job
    behind: Job
    """Of the others on the node, the one that is to end first."""


def split_at_limit(limit: int, jobs: Iterable[Job]) -> tuple[list[Job], list[Job]]:
    """The running jobs that may stay and those that may not. The oldest normal ones stay, as far as they fit."""
    kept: list[Job] = []
    over: list[Job] = []
    running = (job for job in jobs if job.gpus and job.state in ("RUNNING", "SUSPENDED"))
    for job in sorted(running, key=lambda job: (job.is_best_effort, job.start or 0, len(job.id), job.id)):
        (kept if sum(other.gpus for other in kept) + job.gpus <= limit else over).append(job)
    return kept, over


def full_nodes(site: BaseSite, jobs: Iterable[Job]) -> Iterator[FullNode]:
    watched = {node for partition in site.partitions for node in node_limits.watched_nodes(site, partition)}
    bound = {name for name, partition in site.partitions.items() if partition.leave_one_gpu}
    holdings: dict[tuple[str, object], list[Job]] = defaultdict(list)
    for job in jobs:
        if site.names.is_own(job.account) and job.node in watched and bound & set(job.partitions):
            for holder in (job.uid, *([job.account] if job.account.startswith(site.names.projects) else [])):
                holdings[job.node, holder].append(job)
    found: set[str] = set()
    for (node, _), held in holdings.items():
        kept, over = split_at_limit(
            sum(site.nodes[node].gpus.values()) - 1, (j for j in held if j.id not in found)
        )
        # With none kept, one job holds the node. It is older than the rule, as Slurm would refuse it now.
        for job in over if kept else []:
            found.add(job.id)
            yield FullNode(job, min(kept, key=lambda other: other.end or 0))
