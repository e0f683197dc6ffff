"""Says when a loan takes a whole Slurm node out of service."""

from collections.abc import Collection

from gpudesk.core.wording import count
from gpudesk.features.pool.model import OPEN, Gpu, Loan, PoolState
from gpudesk.features.pool.settings import PoolSite


def note_on_loan(site: PoolSite, pool_state: PoolState, loan: Loan) -> str:
    if loan.state not in OPEN:
        return ""
    if picked := pool_state.gpus_of(loan):
        verb, nodes = "takes", {gpu.node for gpu in picked if gpu.node}
    else:
        earlier = [
            other
            for other in pool_state.in_state("waiting")
            if loan.state == "asked" or other.since < loan.since
        ]
        lacking = loan.gpus - max(
            0, _free(pool_state, loan.model) - sum(o.gpus for o in earlier if not pool_state.gpus_of(o))
        )
        # In the order in which the line picks them.
        serving = sorted(
            _serving(pool_state, loan.model), key=lambda gpu: (gpu.node not in pool_state.nodes_out, gpu.node)
        )
        verb, nodes = "may take", {gpu.node for gpu in serving[: max(0, lacking)]}
    return (
        f"It {verb} {_whole(site, nodes, 'and')} out of service for everyone until it ends." if nodes else ""
    )


def note_before_borrowing(site: PoolSite, pool_state: PoolState, model: str, gpu: str) -> str:
    """`gpu` is what to call one of this model."""
    if not (nodes := {each.node for each in _serving(pool_state, model)}):
        return ""
    loan = (
        f"A loan of more than {count(free, gpu)}"
        if (free := _free(pool_state, model))
        else f"No {gpu} is free, so a loan"
    )
    return (
        f"{loan} now takes {_whole(site, nodes, 'or')} out of service for everyone until it ends. "
        "It starts when the jobs there have finished."
    )


def _working(pool_state: PoolState, model: str) -> list[Gpu]:
    return [gpu for gpu in pool_state.gpus.values() if model in ("", gpu.model) and not gpu.problem]


def _free(pool_state: PoolState, model: str) -> int:
    return sum(not (gpu.node or gpu.loan or gpu.recall_at) for gpu in _working(pool_state, model))


def _serving(pool_state: PoolState, model: str) -> list[Gpu]:
    return [gpu for gpu in _working(pool_state, model) if gpu.node and not gpu.loan]


def _whole(site: PoolSite, nodes: Collection[str], joint: str) -> str:
    sizes = {name: f" ({count(sum(node.gpus.values()), 'GPU')})" for name, node in site.nodes.items()}
    return f" {joint} ".join(f"the whole node {name}{sizes.get(name, '')}" for name in sorted(nodes))
