"""The pool as one person may see it, for the page and the command line alike."""

from collections.abc import Collection
from typing import Any

from gpudesk.core.durations import in_words, local
from gpudesk.core.settings.site import BaseSite
from gpudesk.features.pool.node_warnings import note_on_loan
from gpudesk.features.pool.settings import Pool, PoolSite, pool_of
from gpudesk.features.pool.state import OPEN, Gpu, Loan, PoolState

MOST_FINISHED = 20


def overview(
    site: PoolSite, state: PoolState, user: str, groups: Collection[str], is_admin: bool
) -> dict[str, Any]:
    pool = pool_of(site)
    decides = is_admin or pool.is_approver(groups)
    places = {loan.id: place for place, loan in enumerate(state.in_state("waiting"), 1)}
    current = [loan for name in reversed(OPEN) for loan in state.in_state(name)]
    finished = sorted(
        (loan for loan in state.loans.values() if loan.state not in OPEN), key=lambda loan: -loan.since
    )

    def visible(loans: list[Loan]) -> list[Loan]:
        return [loan for loan in loans if decides or user in loan.people(pool)]

    def gpu_row(gpu: Gpu) -> dict[str, Any]:
        return {
            "id": gpu.name,
            "host": gpu.host and pool.hosts.get(gpu.host, gpu.host),
            "model": model_name(site, gpu.model),
            "state": _gpu_state(site, pool, state, gpu),
        }

    def loan_row(loan: Loan) -> dict[str, Any]:
        detail = _loan_detail(site, state, loan, places.get(loan.id))
        return {
            **{key: getattr(loan, key) for key in ("id", "user", "server", "gpus", "state", "reason")},
            "length": in_words(loan.seconds),
            "model": model_name(site, loan.model),
            "detail": " ".join(filter(None, [detail, note_on_loan(site, state, loan)])),
            "is_moving": _is_moving(state, loan),
            "may_return": loan.state in OPEN and (is_admin or user in loan.people(pool)),
            "may_decide": loan.state == "asked" and decides and user != loan.user,
        }

    return {
        "gpus": [gpu_row(gpu) for gpu in state.gpus.values()],
        "loans": [loan_row(loan) for loan in visible(current) + visible(finished)[:MOST_FINISHED]],
        "waiting": len(places),
    }


def model_name(site: BaseSite, model: str) -> str:
    return site.gpus[model].name if model in site.gpus else model


def _gpu_state(site: BaseSite, pool: Pool, state: PoolState, gpu: Gpu) -> str:
    loan = state.loan_of(gpu)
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
    if gpu.node in state.nodes_out:
        return "Back, but its Slurm node is still drained"
    return "Serves Slurm. Lending it takes its whole node out of service" if gpu.node else "Free"


def _is_moving(state: PoolState, loan: Loan) -> bool:
    if loan.state == "waiting":
        return not loan.note
    return loan.state not in OPEN and bool(state.gpus_of(loan))


def _loan_detail(site: BaseSite, state: PoolState, loan: Loan, place: int | None) -> str:
    if loan.state == "asked":
        return "An approver has yet to decide."
    if loan.state == "waiting":
        return f"Place {place} in line. {loan.note}" if loan.note else "Its GPUs are being attached."
    if loan.state == "lent":
        return f"{', '.join(gpu.name for gpu in state.gpus_of(loan))} until {local(site.zone, loan.ends_at)}."
    if loan.state == "denied":
        return f"At {local(site.zone, loan.since)}. {loan.note}".strip()
    return "Its GPUs are being detached." if state.gpus_of(loan) else f"At {local(site.zone, loan.since)}."
