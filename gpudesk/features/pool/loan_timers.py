"""A loan's course in time: it starts, is warned and ends. None of this waits for the fabric."""

from gpudesk.core.durations import local
from gpudesk.features.pool.model import Loan, Notice, PoolState
from gpudesk.features.pool.node_warnings import note_on_loan
from gpudesk.features.pool.settings import Pool, PoolSite

MOST_FAILURES = 3


def people_of(pool: Pool, loan: Loan) -> set[str]:
    return {loan.user, *pool.owners_of(loan.server)}


def move_on(loan: Loan, state: str, now: float) -> None:
    if loan.state == "lent":
        loan.ends_at = min(loan.ends_at, now)
    loan.state, loan.since, loan.note = state, now, ""


def start_attached(site: PoolSite, pool: Pool, pool_state: PoolState, now: float) -> None:
    """The hours count from when the fabric reports all of a loan's GPUs on its server."""
    for loan in pool_state.in_state("waiting"):
        there = [gpu.name for gpu in pool_state.gpus_of(loan) if gpu.host == loan.host and not gpu.settles_at]
        if len(there) == loan.gpus:
            move_on(loan, "lent", now)
            loan.ends_at = now + loan.seconds
            text = f"{loan.server} has {', '.join(there)} until {local(site.zone, loan.ends_at)}, as {loan}."
            text = f"{text} {note_on_loan(site, pool_state, loan)}".strip()
            pool_state.notices.append(Notice("loan started", text, people_of(pool, loan)))


def follow_clock(site: PoolSite, pool: Pool, pool_state: PoolState, now: float) -> None:
    for loan in pool_state.in_state("lent"):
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
            pool_state.notices.append(Notice("loan ends soon", text, people_of(pool, loan), warn=loan.user))
        elif now >= loan.ends_at:
            move_on(loan, "ended", now)
            text = f"The time of {loan} is up. Its GPUs are being detached."
            pool_state.notices.append(Notice("loan ended", text, people_of(pool, loan)))
    for loan in pool_state.in_state("asked", "waiting"):
        if why := _why_hopeless(pool, loan):
            move_on(loan, "failed", now)
            text = f"gpudesk has given up on {loan}: {why}."
            pool_state.notices.append(Notice("loan failed", text, [loan.user], is_for_admins=True))


def _why_hopeless(pool: Pool, loan: Loan) -> str:
    if loan.user not in pool.owners_of(loan.server) or pool.servers[loan.server].device != loan.host:
        return "the site file has changed for this server"
    if sum(loan.model in ("", gpu.model) for gpu in pool.gpus.values()) < loan.gpus:
        return "the pool no longer has so many GPUs"
    return f"the fabric failed {loan.failures} times to move them" if loan.failures >= MOST_FAILURES else ""
