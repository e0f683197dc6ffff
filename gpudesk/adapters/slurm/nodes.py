"""Nodes, and how to read them from sinfo."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gpudesk.adapters.slurm.gres import Gres, read_gres, total

SINFO = [
    "sinfo",
    "--all",
    "--Node",
    "--noheader",
    "--Format=NodeList:|,PartitionName:|,StateComplete:|,Gres:|,GresUsed:",
]
SINFO_HARDWARE = [*SINFO[:-1], "--Format=NodeList:|,PartitionName:|,CPUs:|,Memory:|,Gres:"]
OUT_OF_SERVICE = frozenset(
    {"down", "drain", "fail", "future", "inval", "invalid_reg", "maintenance", "not_responding", "unknown"}
)


class Node(NamedTuple):
    name: str
    partitions: frozenset[str]
    states: frozenset[str]
    gres: tuple[Gres, ...]
    gres_used: tuple[Gres, ...]
    """A GPU counts as used as soon as one of its shards is."""
    shared_gpus: tuple[Gres, ...] = ()

    @property
    def in_service(self) -> bool:
        # Slurm gives jobs to a node that it has switched off, whether or not that answered when last on.
        excused = {"not_responding"} if self.states & {"powered_down", "powering_up"} else set()
        return not self.states & (OUT_OF_SERVICE - excused)

    @property
    def is_down(self) -> bool:
        return "down" in self.states

    def gpus(self, model: str) -> int:
        return _count(self.gres, model)

    def free_gpus(self, model: str) -> int:
        return max(0, self.gpus(model) - _count(self.gres_used, model)) if self.in_service else 0

    def free_shares(self, model: str, per_gpu: int) -> int:
        open_gpus = self.free_gpus(model) + _count(self.shared_gpus, model)
        return max(0, open_gpus * per_gpu - _count(self.gres_used, model, "shard")) if self.in_service else 0


def _count(resources: tuple[Gres, ...], model: str, kind: str = "gpu") -> int:
    return sum(gres.amount for gres in resources if gres.kind == kind and gres.model == model)


def read_states(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text.lower().replace("*", "+not_responding")))


def read_node(name: str, partitions: Iterable[str], state: str, gres: str, used: str) -> Node:
    present = read_gres(gres)
    shared = tuple(_gpus_taken_by_shards(present, used))
    return Node(name, frozenset(partitions), read_states(state), present, (*read_gres(used), *shared), shared)


def _gpus_taken_by_shards(present: tuple[Gres, ...], used: str) -> Iterator[Gres]:
    """Slurm lists such GPUs as unused, but gives them to no job that wants a whole one."""
    for item, detail in re.findall(r"\b(shard:(?:\(null\)|[^,(])*)(?:\(([^)]*)\))?", used):
        _, model, amount = read_gres(item)[0]
        if not amount:
            continue
        if "/" in detail:  # Shards in use on each GPU: `shard:t4:3(0/4,3/4)`.
            gpus = len(re.findall(r"[1-9]\d*/", detail))
        elif detail.startswith("IDX"):  # 22.05 counts the GPUs, not the shards: `shard:t4:1(IDX:1)`.
            gpus = amount
        else:  # No word on where they are, so the fewest GPUs that can hold them.
            gpus = math.ceil(amount * total(present, "gpu") / max(amount, total(present, "shard")))
        yield Gres("gpu", model, gpus)


def read_nodes(output: str) -> list[Node]:
    """Raises ValueError for output that is not a list of nodes. sinfo prints a line for each partition."""
    nodes: dict[str, Node] = {}
    for line in output.splitlines():
        name, partition, state, gres, used = (field.strip() for field in line.split("|"))
        partitions = [partition, *(nodes[name].partitions if name in nodes else [])]
        nodes[name] = read_node(name, partitions, state, gres, used)
    return list(nodes.values())


class Hardware(NamedTuple):
    partitions: tuple[str, ...]
    cpus: int
    memory_mb: int
    gres: tuple[Gres, ...]


def read_hardware(output: str) -> dict[str, Hardware]:
    nodes: dict[str, Hardware] = {}
    for line in output.splitlines():
        name, partition, cpus, memory_mb, gres = (field.strip() for field in line.split("|"))
        partitions = (*(nodes[name].partitions if name in nodes else ()), partition)
        nodes[name] = Hardware(partitions, int(cpus), int(memory_mb), read_gres(gres))
    return nodes
