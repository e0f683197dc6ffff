"""Picks GPUs for the waiting loans, in order. It picks anew each round, as nothing is owed before a loan starts."""

from collections import Counter
from collections.abc import Collection
from functools import partial

from gpudesk.features.pool.fabric import Topology
from gpudesk.features.pool.reconcile import is_registered
from gpudesk.features.pool.settings import Pool
from gpudesk.features.pool.state import Gpu, Loan, PoolState
from gpudesk.policy.records import Lab


def pick_gpus(pool: Pool, state: PoolState, topology: Topology, labs: Collection[Lab], now: float) -> None:
    waiting = state.in_state("waiting")
    for gpu in (gpu for loan in waiting for gpu in state.gpus_of(loan)):
        gpu.loan = None
    working = [gpu for gpu in state.gpus.values() if not gpu.problem and is_registered(pool, gpu)]
    spare = {gpu.device for gpu in working if not (gpu.loan or gpu.recall_at)}
    promised = Counter(loan.host for loan in state.in_state("lent") for _ in range(loan.gpus))
    for loan in waiting:
        fitting = [gpu for gpu in working if loan.model in ("", gpu.model)]
        # A loan that no return could help does not hold the others up.
        loan.note = _obstacle(state, topology, loan, len(fitting), promised[loan.host])
        if loan.note:
            continue
        booked = {node for lab in labs if lab.start < now + loan.seconds for node in lab.nodes}
        unbooked = [gpu for gpu in fitting if gpu.node not in booked]
        ranking = partial(_rank, loan, state.nodes_out, now)
        picked = sorted((gpu for gpu in unbooked if gpu.device in spare), key=ranking)[: loan.gpus]
        # Also when they are too few, or small loans would overtake a large one for ever.
        spare -= {gpu.device for gpu in picked}
        if len(picked) < loan.gpus:
            is_for_lab = len(unbooked) < loan.gpus
            loan.note = "A course's lab needs the GPUs first." if is_for_lab else "Too few GPUs are free."
            continue
        promised[loan.host] += loan.gpus
        for gpu in picked:
            gpu.loan, gpu.is_out = loan.id, True


def _obstacle(state: PoolState, topology: Topology, loan: Loan, working: int, promised: int) -> str:
    host = topology.hosts.get(loan.host)
    if not host or host.problem:
        return f"{loan.server} is not ready: {host.problem if host else 'the fabric does not list it'}."
    others = len(topology.devices_of(loan.host) - state.gpus.keys())
    if others + promised + loan.gpus > host.most_devices:
        return f"{loan.server} takes {host.most_devices} devices at most, and has {others + promised}."
    return "Too few of the pool's GPUs are in working order." if working < loan.gpus else ""


def _rank(loan: Loan, nodes_out: set[str], now: float, gpu: Gpu) -> tuple[bool | str, ...]:
    """A Slurm node is drained only if there is no other way, and then as few as will do."""
    costs = (gpu.has_just_failed(now), gpu.host != loan.host, bool(gpu.node), gpu.node not in nodes_out)
    return *costs, gpu.node, gpu.name
