"""Says when a loan takes a whole Slurm node out of service."""

from collections.abc import Collection

from gpudesk.core.settings.site import BaseSite
from gpudesk.core.wording import count
from gpudesk.features.pool.state import OPEN, Gpu, Loan, PoolState


def note_on_loan(site: BaseSite, state: PoolState, loan: Loan) -> str:
    if loan.state not in OPEN:
        return ""
    if picked := state.gpus_of(loan):
        verb, nodes = "takes", {gpu.node for gpu in picked if gpu.node}
    else:
        verb, nodes = "may take", _nodes_needed(state, loan)
    if not nodes:
        return ""
    return f"It {verb} {_whole_nodes(site, nodes, 'and')} out of service for everyone until it ends."


def _nodes_needed(state: PoolState, loan: Loan) -> set[str]:
    """For the GPUs that it lacks once the loans ahead of it have had the free ones."""
    ahead = [
        other for other in state.in_state("waiting") if loan.state == "asked" or other.since < loan.since
    ]
    spare = max(0, _free(state, loan.model) - sum(other.gpus for other in ahead if not state.gpus_of(other)))
    # In the order in which the line picks them.
    serving = sorted(_serving(state, loan.model), key=lambda gpu: (gpu.node not in state.nodes_out, gpu.node))
    return {gpu.node for gpu in serving[: max(0, loan.gpus - spare)]}


def note_before_borrowing(site: BaseSite, state: PoolState, model: str, gpu: str) -> str:
    """`gpu` is what to call one of this model."""
    if not (nodes := {each.node for each in _serving(state, model)}):
        return ""
    free = _free(state, model)
    loan = f"A loan of more than {count(free, gpu)}" if free else f"No {gpu} is free, so a loan"
    return (
        f"{loan} now takes {_whole_nodes(site, nodes, 'or')} out of service for everyone until it ends. "
        "It starts when the jobs there have finished."
    )


def _working(state: PoolState, model: str) -> list[Gpu]:
    return [gpu for gpu in state.gpus.values() if model in ("", gpu.model) and not gpu.problem]


def _free(state: PoolState, model: str) -> int:
    return sum(not (gpu.node or gpu.loan or gpu.recall_at) for gpu in _working(state, model))


def _serving(state: PoolState, model: str) -> list[Gpu]:
    return [gpu for gpu in _working(state, model) if gpu.node and not gpu.loan]


def _whole_nodes(site: BaseSite, nodes: Collection[str], conjunction: str) -> str:
    sizes = {name: f" ({count(sum(node.gpus.values()), 'GPU')})" for name, node in site.nodes.items()}
    return f" {conjunction} ".join(f"the whole node {name}{sizes.get(name, '')}" for name in sorted(nodes))
