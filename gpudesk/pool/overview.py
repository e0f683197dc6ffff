"""The pool as one person may see it, for the page and the command line alike."""

from collections.abc import Collection
from typing import Any

from gpudesk.durations import in_words, local
from gpudesk.pool import pool_of
from gpudesk.pool.books import OPEN, Books, Gpu, Loan
from gpudesk.pool.loans import people_of
from gpudesk.pool.node_notes import note_on_loan
from gpudesk.site import Site
from gpudesk.site.pool import Pool

MOST_FINISHED = 20


def overview(site: Site, books: Books, user: str, groups: Collection[str], is_admin: bool) -> dict[str, Any]:
    pool = pool_of(site)
    decides = is_admin or pool.is_approver(groups)
    places = {loan.id: place for place, loan in enumerate(books.in_state("waiting"), 1)}
    finished = [loan for loan in books.loans.values() if loan.state not in OPEN]
    shown = [
        [loan for loan in loans if decides or user in people_of(pool, loan)]
        for loans in (
            [loan for state in reversed(OPEN) for loan in books.in_state(state)],
            sorted(finished, key=lambda loan: -loan.since),
        )
    ]
    return {
        "gpus": [
            {
                "id": gpu.name,
                "host": gpu.host and pool.hosts.get(gpu.host, gpu.host),
                "model": model_name(site, gpu.model),
                "state": _gpu_state(site, pool, books, gpu),
            }
            for gpu in books.gpus.values()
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
                            _loan_detail(site, books, loan, places.get(loan.id)),
                            note_on_loan(site, books, loan),
                        ],
                    )
                ),
                "is_moving": _is_moving(books, loan),
                "may_return": loan.state in OPEN and (is_admin or user in people_of(pool, loan)),
                "may_decide": loan.state == "asked" and decides and user != loan.user,
            }
            for loan in [*shown[0], *shown[1][:MOST_FINISHED]]
        ],
        "waiting": len(places),
    }


def model_name(site: Site, model: str) -> str:
    return site.gpus[model].name if model in site.gpus else model


def _gpu_state(site: Site, pool: Pool, books: Books, gpu: Gpu) -> str:
    loan = books.loan_of(gpu)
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
    if gpu.node in books.nodes_out:
        return "Back, but its Slurm node is still drained"
    return "Serves Slurm. Lending it takes its whole node out of service" if gpu.node else "Free"


def _is_moving(books: Books, loan: Loan) -> bool:
    return not loan.note if loan.state == "waiting" else loan.state not in OPEN and bool(books.gpus_of(loan))


def _loan_detail(site: Site, books: Books, loan: Loan, place: int | None) -> str:
    if loan.state == "asked":
        return "An approver has yet to decide."
    if loan.state == "waiting":
        return f"Place {place} in line. {loan.note}" if loan.note else "Its GPUs are being attached."
    if loan.state == "lent":
        return f"{', '.join(gpu.name for gpu in books.gpus_of(loan))} until {local(site.zone, loan.ends_at)}."
    return "Its GPUs are being detached." if books.gpus_of(loan) else f"At {local(site.zone, loan.since)}."
