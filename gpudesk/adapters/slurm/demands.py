"""What jobs hold or ask for besides GPUs, and on what terms. The snapshot leaves this out."""

import re
from typing import NamedTuple

from gpudesk.adapters.slurm.command import Slurm
from gpudesk.adapters.slurm.reservations import expand_nodes

COLUMNS = [
    *("JobArrayID", "NodeList", "ReqNodes", "NumNodes", "OverSubscribe", "tres-alloc"),
    *("SubmitTime", "Nice", "BatchFlag", "Requeue", "Reservation"),
]
SQUEUE = ["squeue", "--all", "--array", "--noheader", f"--Format={':|,'.join(COLUMNS)}:"]
MB_IN = {"K": 2**-10, "": 1, "M": 1, "G": 2**10, "T": 2**20, "P": 2**30}


class Demand(NamedTuple):
    cpus: float
    memory_mb: float
    """Both on each of its nodes."""
    node_count: int = 1
    nodes: frozenset[str] = frozenset()
    """Where it runs, or has to. Empty if Slurm may choose."""
    is_exclusive: bool = False
    submitted_at: int = 0
    nice: int = 0
    can_be_requeued: bool = True
    has_reservation: bool = False


async def demands(slurm: Slurm, *filters: str) -> dict[str, Demand]:
    return await slurm.query([*SQUEUE, *filters], read_demands)


def read_demands(output: str) -> dict[str, Demand]:
    found = {}
    for line in output.splitlines():
        job_id, given, required, node_count, sharing, resources, *terms = line.split("|", len(COLUMNS) - 1)
        submitted, nice, is_batch, requeue, reservation = terms
        amounts = {
            name: float(number) * MB_IN[unit]
            for name, number, unit in re.findall(r"(?:^|,)(cpu|mem)=([\d.]+)([KMGTP]?)", resources)
        }
        count = max(1, int(node_count.partition("-")[0]))
        nodes = frozenset(expand_nodes((given or required).replace("(null)", "")))
        found[job_id] = Demand(
            cpus=amounts.get("cpu", 0) / count,
            memory_mb=amounts.get("mem", 0) / count,
            node_count=count,
            nodes=nodes if given or len(nodes) >= count else frozenset(),
            is_exclusive=sharing in ("NO", "USER", "MCS"),
            submitted_at=int(submitted),
            nice=int(nice),
            can_be_requeued=is_batch != "0" and requeue != "0",
            has_reservation=reservation not in ("", "(null)"),
        )
    return found
