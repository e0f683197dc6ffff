"""The pool as one person may see it, for the page and the command line alike."""

from collections.abc import Collection
from typing import Any

from gpudesk.core.durations import in_words, local
from gpudesk.features.pool.loan_timers import people_of
from gpudesk.features.pool.model import OPEN, Gpu, Loan, PoolState
from gpudesk.features.pool.node_warnings import note_on_loan
from gpudesk.features.pool.settings import Pool, PoolSite, pool_of

MOST_FINISHED = 20


def overview(
    site: PoolSite, pool_state: PoolState, user: str, groups: Collection[str], is_admin: bool
) -> dict[str, Any]:
    pool = pool_of(site)
    decides = is_admin or pool.is_approver(groups)
    places = {loan.id: place for place, loan in enumerate(pool_state.in_state("waiting"), 1)}
    finished = [loan for loan in pool_state.loans.values() if loan.state not in OPEN]
    shown = [
        [loan for loan in loans if decides or user in people_of(pool, loan)]
        for loans in (
            [loan for state in reversed(OPEN) for loan in pool_state.in_state(state)],
            sorted(finished, key=lambda loan: -loan.since),
        )
    ]
    return {
        "gpus": [
            {
                "id": gpu.name,
                "host": gpu.host and pool.hosts.get(gpu.host, gpu.host),
                "model": model_name(site, gpu.model),
                "state": _gpu_state(site, pool, pool_state, gpu),
            }
            for gpu in pool_state.gpus.values()
        ],
        "loans": [
            {
                **{key: getattr(loan, key) for key in ("id", "user", "server", "gpus", "state", "reason")},
                "length": in_words(loan.seconds),
                "model": model_name(site, loan.model),
                "detail": " ".join(
                    filter(
                        None,
                        [
                            _loan_detail(site, pool_state, loan, places.get(loan.id)),
                            note_on_loan(site, pool_state, loan),
                        ],
                    )
                ),
                "is_moving": _is_moving(pool_state, loan),
                "may_return": loan.state in OPEN and (is_admin or user in people_of(pool, loan)),
                "may_decide": loan.state == "asked" and decides and user != loan.user,
            }
            for loan in [*shown[0], *shown[1][:MOST_FINISHED]]
        ],
        "waiting": len(places),
    }


def model_name(site: PoolSite, model: str) -> str:
    return site.gpus[model].name if model in site.gpus else model


def _gpu_state(site: PoolSite, pool: Pool, pool_state: PoolState, gpu: Gpu) -> str:
    loan = pool_state.loan_of(gpu)
    if gpu.problem:
        return f"Out of service: {gpu.problem}"
    if loan and loan.state == "lent":
        return f"Lent until {local(site.zone, loan.ends_at)}"
    if loan and loan.state == "waiting":
        return f"Kept for {loan.server}"
    if gpu.recall_at:
        return f"Has no loan, and is detached at {local(site.zone, gpu.recall_at)}"
    if gpu.is_out and (loan or gpu.settles_at or gpu.host != pool.nodes.get(gpu.node)):
        return "On its way back"
    if gpu.node in pool_state.nodes_out:
        return "Back, but its Slurm node is still drained"
    return "Serves Slurm. Lending it takes its whole node out of service" if gpu.node else "Free"


def _is_moving(pool_state: PoolState, loan: Loan) -> bool:
    return (
        not loan.note
        if loan.state == "waiting"
        else loan.state not in OPEN and bool(pool_state.gpus_of(loan))
    )


def _loan_detail(site: PoolSite, pool_state: PoolState, loan: Loan, place: int | None) -> str:
    if loan.state == "asked":
        return "An approver has yet to decide."
    if loan.state == "waiting":
        return f"Place {place} in line. {loan.note}" if loan.note else "Its GPUs are being attached."
    if loan.state == "lent":
        return f"{', '.join(gpu.name for gpu in pool_state.gpus_of(loan))} until {local(site.zone, loan.ends_at)}."
    return (
        "Its GPUs are being detached." if pool_state.gpus_of(loan) else f"At {local(site.zone, loan.since)}."
    )
