"""A loan's course in time: it starts, is warned and ends. None of this waits for the fabric."""

from gpudesk.core.durations import local
from gpudesk.core.settings.site import BaseSite
from gpudesk.features.pool.node_warnings import note_on_loan
from gpudesk.features.pool.settings import Pool
from gpudesk.features.pool.state import Loan, PoolState

MOST_FAILURES = 3


def start_attached(site: BaseSite, pool: Pool, state: PoolState, now: float) -> None:
    """The hours count from when the fabric reports all of a loan's GPUs on its server."""
    for loan in state.in_state("waiting"):
        there = [gpu.name for gpu in state.gpus_of(loan) if gpu.host == loan.host and not gpu.settles_at]
        if len(there) == loan.gpus:
            loan.change_state("lent", now)
            loan.ends_at = now + loan.seconds
            text = f"{loan.server} has {', '.join(there)} until {local(site.zone, loan.ends_at)}, as {loan}."
            text = f"{text} {note_on_loan(site, state, loan)}".strip()
            state.notify("loan started", text, loan.people(pool))


def follow_clock(site: BaseSite, pool: Pool, state: PoolState, now: float) -> None:
    for loan in state.in_state("lent"):
        notice_seconds = min(pool.warning_minutes * 60, loan.seconds / 2)
        if not loan.is_warned and now >= loan.ends_at - notice_seconds:
            # After an outage of the worker, the owner still gets the time to save their work.
            if now > loan.ends_at - notice_seconds / 2:
                loan.ends_at = now + notice_seconds
            loan.is_warned = True
            text = (
                f"At {local(site.zone, loan.ends_at)}, {loan} ends and its GPUs are detached. "
                "Save your work, and stop the programs that use them."
            )
            state.notify("loan ends soon", text, loan.people(pool), warn=loan.user)
        elif now >= loan.ends_at:
            loan.change_state("ended", now)
            text = f"The time of {loan} is up. Its GPUs are being detached."
            state.notify("loan ended", text, loan.people(pool))
    for loan in state.in_state("asked", "waiting"):
        if why := _why_impossible(pool, loan):
            loan.change_state("failed", now)
            text = f"gpudesk has given up on {loan}: {why}."
            state.notify("loan failed", text, [loan.user], is_for_admins=True)


def _why_impossible(pool: Pool, loan: Loan) -> str:
    if loan.user not in pool.owners_of(loan.server) or pool.servers[loan.server].device != loan.host:
        return "the site file has changed for this server"
    if sum(loan.model in ("", gpu.model) for gpu in pool.gpus.values()) < loan.gpus:
        return "the pool no longer has so many GPUs"
    return f"the fabric failed {loan.failures} times to move them" if loan.failures >= MOST_FAILURES else ""
