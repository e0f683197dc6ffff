"""Works out what the fabric and Slurm are to do next, so that each GPU comes to where the records want it."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gpudesk.adapters.slurm.node_details import NodeDetails
from gpudesk.core.names import DRAIN_REASON
from gpudesk.features.pool.fabric import SETTLE_SECONDS, Topology
from gpudesk.features.pool.reconcile import home_of, is_home
from gpudesk.features.pool.settings import Pool
from gpudesk.features.pool.state import Gpu, Loan, PoolState

Nodes = Mapping[str, NodeDetails]


class Move(NamedTuple):
    device: str
    host: str | None
    """None to detach it."""


class Drain(NamedTuple):
    node: str
    reason: str


class Undrain(NamedTuple):
    node: str


Step = Move | Drain | Undrain


def next_steps(
    pool: Pool, state: PoolState, topology: Topology, nodes: Nodes | None, now: float
) -> list[Step]:
    """Marks the GPUs that are to move, so save the records first. `nodes` is None if Slurm has not said."""
    for gpu in state.gpus.values():
        if not gpu.node and is_home(pool, gpu):
            gpu.is_out = False
    steps: list[Step] = []
    if nodes is not None:
        steps += [*_forgotten_drains(pool, state, nodes), *steps_for_slurm(pool, state, nodes)]
    empty = {name for name, node in (nodes or {}).items() if _is_empty(node)}
    waiting = state.in_state("waiting")
    held_up = {loan.id for loan in waiting if _is_held_up(pool, state, loan, nodes, empty)}
    for gpu in state.gpus.values():
        if move := _move(pool, state, topology, gpu, held_up, empty):
            gpu.moving_to, gpu.settles_at = move.host, now + SETTLE_SECONDS
            steps.append(move)
    return steps


def steps_for_slurm(pool: Pool, state: PoolState, nodes: Nodes) -> Iterator[Drain | Undrain]:
    """A node stays drained while a GPU is away, because Slurm would hand the missing one out."""
    for name in sorted(state.nodes_out):
        out = [gpu for gpu in state.gpus.values() if gpu.node == name and gpu.is_out]
        details = nodes.get(name)
        if not all(is_home(pool, gpu) for gpu in out):
            if details and "drain" not in details.node.states:
                reason = f"{DRAIN_REASON}. Before: {details.reason}" if details.reason else DRAIN_REASON
                yield Drain(name, reason)
        elif _is_our_drain(details):
            yield Undrain(name)
        else:
            for gpu in out:
                gpu.is_out = False


def _forgotten_drains(pool: Pool, state: PoolState, nodes: Nodes) -> Iterator[Undrain]:
    """The records know nothing of a drain that came after their backup."""
    for name in sorted(pool.nodes.keys() - state.nodes_out):
        is_complete = all(is_home(pool, gpu) for gpu in state.gpus.values() if gpu.node == name)
        if is_complete and _is_our_drain(nodes.get(name)):
            yield Undrain(name)


def _is_our_drain(details: NodeDetails | None) -> bool:
    return bool(details and "drain" in details.node.states and details.reason.startswith(DRAIN_REASON))


def _has_jobs(details: NodeDetails) -> bool:
    """A suspended job holds no CPUs, but keeps its GPUs."""
    is_working = details.node.states & {"mixed", "allocated", "completing"}
    return bool(is_working or details.cpus_taken or any(gres.amount for gres in details.node.gres_used))


def _is_empty(details: NodeDetails) -> bool:
    return "drain" in details.node.states and not _has_jobs(details)


def _is_held_up(pool: Pool, state: PoolState, loan: Loan, nodes: Nodes | None, empty: set[str]) -> bool:
    """A loan gets its GPUs all at once."""
    in_nodes = [gpu for gpu in state.gpus_of(loan) if gpu.host and gpu.host == home_of(pool, gpu)]
    needed = {gpu.node for gpu in in_nodes} - empty
    if nodes is not None and (unknown := sorted(needed - nodes.keys())):
        loan.note = f"Slurm does not report on {', '.join(unknown)}."
    elif nodes and (working := [name for name in sorted(needed) if _has_jobs(nodes[name])]):
        loan.note = f"The Slurm jobs on {', '.join(working)} have to end first."
    return bool(needed)


def _move(
    pool: Pool, state: PoolState, topology: Topology, gpu: Gpu, held_up: set[int], empty: set[str]
) -> Move | None:
    if not gpu.is_out or gpu.settles_at or gpu.recall_at or gpu.device not in topology.devices:
        return None
    loan, home = state.loan_of(gpu), home_of(pool, gpu)
    if not loan:
        wanted = home
    elif loan.state == "lent" or (loan.state == "waiting" and loan.id not in held_up):
        wanted = loan.host
    else:
        wanted = home if gpu.host == home else None
    if gpu.host == wanted:
        return None
    if gpu.host in pool.nodes.values():
        return Move(gpu.device, None) if gpu.host == home and gpu.node in empty else None
    if gpu.host or not wanted:
        # A borrower's server that has dropped off the list may only be restarting.
        is_unlisted = loan and wanted == loan.host and wanted not in topology.hosts
        return None if is_unlisted else Move(gpu.device, None)
    # One at a time for each host: the first attach may give it its group.
    is_busy = any(other.settles_at and other.moving_to == wanted for other in state.gpus.values())
    host = topology.hosts.get(wanted)
    has_room = host and len(topology.devices_of(wanted)) < host.most_devices
    return Move(gpu.device, wanted) if has_room and not is_busy else None
