"""What cloud bursting asks of Slurm: more about waiting jobs, their partitions, and the nodes' power."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from gpudesk.adapters.slurm.command import Slurm
from gpudesk.adapters.slurm.nodes import Node

COLUMNS = "JobArrayID:|,SubmitTime:|,Nice:|,BatchFlag:|,Requeue:|,Reservation:|,tres-alloc:"
MEGABYTES = {"K": 1 / 1024, "M": 1, "G": 1024, "T": 1024**2, "P": 1024**3}
OFF = frozenset({"powered_down", "powering_down", "down"})


class Demand(NamedTuple):
    """What a snapshot does not say of a waiting job."""

    submitted_at: int
    nice: int
    can_be_requeued: bool
    has_reservation: bool
    nodes: int
    cpus: int
    memory_mb: float


async def demands(slurm: Slurm, partitions: Iterable[str]) -> dict[str, Demand]:
    squeue = ["squeue", "--all", "--array", "--noheader", "--states=PENDING", f"--Format={COLUMNS}"]
    return await slurm.query([*squeue, f"--partition={','.join(partitions)}"], read_demands)


def read_demands(output: str) -> dict[str, Demand]:
    found = {}
    for line in output.splitlines():
        job_id, submitted, nice, is_batch, requeue, reservation, tres = line.split("|")
        asked = dict(re.findall(r"(?:^|,)(cpu|mem|node)=([^,\s]+)", tres))
        memory = asked.get("mem", "0M")
        found[job_id] = Demand(
            int(submitted),
            int(nice),
            is_batch != "0" and requeue != "0",
            reservation not in ("", "(null)"),
            int(asked.get("node", 1)),
            int(asked.get("cpu", 1)),
            float(memory.rstrip("KMGTP")) * MEGABYTES.get(memory[-1], 1),
        )
    return found


def is_off(node: Node) -> bool:
    return bool(node.states & OFF)


async def set_partitions(slurm: Slurm, job_id: str, *partitions: str) -> None:
    await slurm.run("scontrol", "update", f"JobId={job_id}", f"Partition={','.join(partitions)}")


async def end_requeue_delay(slurm: Slurm, job_id: str) -> None:
    """The delay protects the node that the job has left, to which it will not return."""
    await slurm.run("scontrol", "update", f"JobId={job_id}", "StartTime=now")


async def move_up(slurm: Slurm, nice_by_job: Mapping[str, int]) -> None:
    """Gives each of these jobs one more point of priority."""
    jobs_by_nice = defaultdict(list)
    for job_id, nice in nice_by_job.items():
        jobs_by_nice[nice].append(job_id)
    for nice, job_ids in jobs_by_nice.items():
        await slurm.run("scontrol", "update", f"JobId={','.join(job_ids)}", f"Nice={nice - 1}")


async def power_down(slurm: Slurm, node: str) -> None:
    """Slurm requeues the node's jobs."""
    await slurm.run("scontrol", "update", f"NodeName={node}", "State=POWER_DOWN_FORCE")


async def mark_down(slurm: Slurm, node: str, reason: str) -> None:
    await slurm.run("scontrol", "update", f"NodeName={node}", "State=DOWN", f'Reason="{reason}"')
