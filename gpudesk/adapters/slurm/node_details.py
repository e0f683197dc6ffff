"""What the cluster page shows beyond the snapshot: why nodes are out, where jobs run, and all reservations."""

import re
from typing import NamedTuple

from gpudesk.adapters.slurm.command import Slurm
from gpudesk.adapters.slurm.nodes import Node, read_node
from gpudesk.adapters.slurm.reservations import SHOW_RESERVATIONS, Booking, expand_nodes, read_bookings

COLUMNS = "NodeList:|,StateComplete:|,Gres:|,GresUsed:|,CPUsState:|,AllocMem:|,Memory:|,Reason:"
SINFO = ["sinfo", "--all", "--Node", "--noheader", f"--Format={COLUMNS}"]
SQUEUE = ["squeue", "--all", "--array", "--noheader", "--states=R,S,CG,CF", "--Format=JobArrayID:|,NodeList:"]


class NodeDetails(NamedTuple):
    node: Node
    cpus_taken: int
    cpus: int
    memory_mb_taken: int
    memory_mb: int
    reason: str


class ClusterDetails(NamedTuple):
    nodes: dict[str, NodeDetails]
    nodes_of_jobs: dict[str, list[str]]
    bookings: list[Booking]


async def node_details(slurm: Slurm) -> dict[str, NodeDetails]:
    return await slurm.query(SINFO, read_node_details)


async def cluster_details(slurm: Slurm) -> ClusterDetails:
    return ClusterDetails(
        await node_details(slurm),
        await slurm.query(SQUEUE, _read_places),
        await slurm.query(SHOW_RESERVATIONS, read_bookings),
    )


def read_node_details(output: str) -> dict[str, NodeDetails]:
    found = {}
    for line in output.split("\n"):
        # A health check's reason may run over several lines, of which the first will do.
        if match := re.fullmatch(
            r"(\S+?)\|(.*?)\|(.*?)\|(.*?)\|(\d+)/\d+/\d+/(\d+)\|(\d+)\|(\d+)\+?\|(.*)", line
        ):
            name, state, gres, used, cpus_taken, cpus, memory_taken, memory, reason = match.groups()
            found[name] = NodeDetails(
                read_node(name, (), state, gres, used),
                *(int(cpus_taken), int(cpus), int(memory_taken), int(memory)),
                "" if reason.strip() == "none" else reason.strip(),
            )
    if output.strip() and not found:
        raise ValueError(f"sinfo printed {output[:200]!r}")
    return found


def _read_places(output: str) -> dict[str, list[str]]:
    rows = (line.split("|") for line in output.splitlines())
    return {job_id: list(expand_nodes(nodes.strip())) for job_id, nodes in rows}
