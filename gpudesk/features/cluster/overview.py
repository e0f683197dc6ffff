"""The cluster as it stands: each node, and who holds each of its GPUs."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.node_details import ClusterDetails, NodeDetails
from gpudesk.adapters.slurm.nodes import Node
from gpudesk.adapters.slurm.snapshot import Snapshot, start_order

FAILED = frozenset({"down", "fail", "inval", "invalid_reg"})


class Seat(NamedTuple):
    """A GPU, or all those that are split into shares: Slurm does not say which job has which."""

    model: str
    state: str
    jobs: tuple[Job, ...] = ()
    number: int = 0
    """Which of its job's GPUs it is."""
    gpus: int = 1


class NodeView(NamedTuple):
    details: NodeDetails
    state: str
    seats: list[Seat]
    jobs: list[Job]


def state_of(node: Node) -> str:
    is_working = bool(node.states & {"mixed", "allocated", "completing"})
    for states, word in [
        (FAILED, "down"),
        ({"powering_up"}, "starting"),
        ({"not_responding"}, "not responding"),
        ({"drain"}, "draining" if is_working else "drained"),
        ({"maintenance"}, "in maintenance"),
        ({"powered_down", "powering_down"}, "switched off"),
        ({"future", "unknown"}, "not started"),
    ]:
        if node.states & states:
            return word
    return "in use" if is_working else "reserved" if "reserved" in node.states else "idle"


def nodes_now(cluster: ClusterDetails, snapshot: Snapshot) -> list[NodeView]:
    on_node: dict[str, list[Job]] = defaultdict(list)
    for job in snapshot.jobs.values():
        if not (job.is_waiting or job.has_ended):
            for name in cluster.nodes_of_jobs.get(job.id) or [job.node]:
                on_node[name].append(job)
    return [
        NodeView(
            details, state_of(details.node), list(_seats(cluster, details.node, on_node[name])), on_node[name]
        )
        for name, details in cluster.nodes.items()
    ]


def _seats(cluster: ClusterDetails, node: Node, jobs: list[Job]) -> Iterator[Seat]:
    present, used, shared = (
        Counter(gres.model for gres in listed if gres.kind == "gpu" for _ in range(gres.amount))
        for listed in (node.gres, node.gres_used, node.shared_gpus)
    )
    taken, seats = used - shared, defaultdict(list)
    # Those that name a model choose first.
    for job in sorted(jobs, key=lambda job: not job.gpu_model):
        here = -(-job.gpus // max(1, len(cluster.nodes_of_jobs.get(job.id, ()))))
        for number in range(here):
            model = job.gpu_model if job.gpu_model in present else next(iter(+taken), None)
            if model is not None and taken[model] > 0:
                taken[model] -= 1
                seats[model].append(Seat(model, "held", (job,), number))
    is_off = state_of(node) == "switched off"
    unused = "switched off" if is_off else "free" if node.in_service else "out of service"
    for model, count in present.items():
        yield from seats[model]
        yield from [Seat(model, "held")] * taken[model]
        if shared[model]:
            sharing = tuple(job for job in jobs if job.shards and job.gpu_model in (model, ""))
            yield Seat(model, "shared", sharing, gpus=shared[model])
        yield from [Seat(model, unused)] * (count - used[model])


def queue_of(snapshot: Snapshot) -> list[Job]:
    """Those in line first, in the order in which they would start."""
    waiting = (job for job in snapshot.jobs.values() if job.is_waiting)
    return sorted(waiting, key=lambda job: (snapshot.position(job) is None, start_order(job)))
