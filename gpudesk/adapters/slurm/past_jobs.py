"""The GPU jobs that have run, from sacct, for replaying them."""

from typing import NamedTuple

from gpudesk.adapters.slurm import command
from gpudesk.adapters.slurm.command import Slurm
from gpudesk.adapters.slurm.gres import read_gres, total

TIMEOUT = 120.0


class PastJob(NamedTuple):
    partition: str
    eligible: int
    """When it began to wait for resources, which a hold or a dependency puts after its submission."""
    seconds: int
    gpus: int
    minutes: int | None


async def past_jobs(slurm: Slurm, days: int) -> list[PastJob]:
    output = await slurm.run(
        *("sacct", "--allusers", "--allocations", "--duplicates", "--noheader", "--parsable2"),
        f"--starttime=now-{days}days",
        "--format=Partition,Eligible,ElapsedRaw,TimelimitRaw,AllocTRES",
        seconds=TIMEOUT,
    )
    try:
        return read_past_jobs(output)
    except ValueError:
        raise command.NoAnswer(f"sacct printed {output[:200]!r}") from None


def read_past_jobs(output: str) -> list[PastJob]:
    """Leaves out jobs that never started or held no whole GPU. One that still runs has its time so far."""
    jobs = []
    for line in output.splitlines():
        partition, eligible, seconds, minutes, allocated = line.split("|")
        gpus = total(read_gres(allocated), "gpu")
        if gpus and eligible.isdigit() and int(seconds):
            limit = int(minutes) if minutes.isdigit() else None
            jobs.append(PastJob(partition, int(eligible), int(seconds), gpus, limit))
    return jobs
