"""What cloud bursting asks of Slurm: more about waiting jobs, their partitions, and the nodes' power."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from gpudesk.adapters.slurm.command import Slurm
from gpudesk.adapters.slurm.demands import Demand
from gpudesk.adapters.slurm.demands import demands as demands_of_jobs
from gpudesk.adapters.slurm.nodes import Node

OFF = frozenset({"powered_down", "powering_down", "down"})


async def demands(slurm: Slurm, partitions: Iterable[str]) -> dict[str, Demand]:
    """Of the jobs that wait there."""
    return await demands_of_jobs(slurm, "--states=PENDING", f"--partition={','.join(partitions)}")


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
