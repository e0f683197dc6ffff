"""The cloud's records: instances, the jobs that were considered, and the log of decisions."""

from typing import Literal, NamedTuple

import sqlalchemy as sa

from gpudesk.core import database
from gpudesk.core.database import marks
from gpudesk.features.cloud import budget
from gpudesk.features.cloud.budget import BudgetStatus, Rental
from gpudesk.features.cloud.settings import CloudSite
from gpudesk.features.cloud.tables import CANDIDATES, DECISIONS, RENTALS
from gpudesk.features.cloud.wait_policy import PolicySummary

PAGE = 100


class Candidate(NamedTuple):
    """A job that waits for GPUs which the cloud could relieve, for as long as Slurm has it."""

    job_id: str
    user: str
    state: Literal["stays", "would go", "goes", "boots", "runs", "returned"] = "stays"
    reason: str = ""
    patience: float | None = None
    """The policy's answer in seconds, once it has been asked. Negative for never."""
    restarts: int = 0
    promise: float = 0
    """Set aside for the job until an instance's paid time covers it."""
    sent_at: float | None = None

    @property
    def is_admitted(self) -> bool:
        return self.state in ("goes", "boots", "runs")


class Decision(NamedTuple):
    id: int
    at: float
    subject: str
    """A job's id, or a node's name."""
    user: str
    decision: str
    reason: str


def budget_status(connection: sa.Connection, site: CloudSite) -> BudgetStatus:
    assert site.burst
    now = database.now(connection)
    since = budget.month_start(now, site.zone)
    rentals = _rentals(connection, RENTALS.c.ended_at.is_(None) | (RENTALS.c.ended_at > since))
    to_jobs = connection.scalar(sa.select(sa.func.sum(CANDIDATES.c.promise))) or 0
    return budget.budget_status(site.burst.monthly_budget, rentals, to_jobs, since, now)


def open_rentals(connection: sa.Connection) -> dict[str, Rental]:
    return {rental.node: rental for rental in _rentals(connection, RENTALS.c.ended_at.is_(None))}


def last_ends(connection: sa.Connection) -> dict[str, float]:
    """By node."""
    query = sa.select(RENTALS.c.node, sa.func.max(RENTALS.c.ended_at)).group_by(RENTALS.c.node)
    return {node: end or 0 for node, end in connection.execute(query)}


def _rentals(connection: sa.Connection, wanted: sa.ColumnElement[bool]) -> list[Rental]:
    return [Rental(*row) for row in connection.execute(RENTALS.select().where(wanted).order_by(RENTALS.c.id))]


def rent(
    connection: sa.Connection, node: str, per_hour: float, start: float, until: float, problem: str = ""
) -> None:
    row = {"node": node, "per_hour": per_hour, "started_at": start, "paid_until": until, "problem": problem}
    connection.execute(RENTALS.insert().values(row))


def change_rental(connection: sa.Connection, /, rental: Rental, **values: object) -> bool:
    """False if it has ended meanwhile."""
    still_open = (RENTALS.c.id == rental.id) & RENTALS.c.ended_at.is_(None)
    return connection.execute(RENTALS.update().where(still_open).values(**values)).rowcount == 1


def end_rental(connection: sa.Connection, site: CloudSite, rental: Rental, why: str) -> None:
    """The log gives the instance's own problem in the place of `why`, if it has one."""
    assert site.burst
    if change_rental(connection, rental, ended_at=(now := database.now(connection))):
        cost = site.burst.money(rental._replace(ended_at=now).cost(0, now))
        log_decision(connection, rental.node, "stopped", f"{rental.problem or why} It has cost {cost}.")


def candidates(connection: sa.Connection) -> dict[str, Candidate]:
    return {row.job_id: Candidate(*row) for row in connection.execute(CANDIDATES.select())}


def reasons(connection: sa.Connection) -> dict[str, str]:
    """By job, for its owner."""
    query = sa.select(CANDIDATES.c.job_id, CANDIDATES.c.reason).where(CANDIDATES.c.state != "would go")
    return {row.job_id: row.reason for row in connection.execute(query)}


def save_candidates(
    connection: sa.Connection, before: dict[str, Candidate], after: dict[str, Candidate]
) -> None:
    """Logs each one whose state or reason is new."""
    for job_id, old in before.items():
        if after.get(job_id) != old:
            connection.execute(CANDIDATES.delete().where(CANDIDATES.c.job_id == job_id))
    for job_id, candidate in after.items():
        if (known := before.get(job_id)) != candidate:
            connection.execute(CANDIDATES.insert().values(candidate._asdict()))
            if not known or (known.state, known.reason) != (candidate.state, candidate.reason):
                log_decision(connection, job_id, candidate.state, candidate.reason, candidate.user)


def release_promises(connection: sa.Connection, job_ids: list[str]) -> None:
    connection.execute(CANDIDATES.update().where(CANDIDATES.c.job_id.in_(job_ids)).values(promise=0))


def log_decision(connection: sa.Connection, subject: str, decision: str, reason: str, user: str = "") -> None:
    row = {"subject": subject, "user": user, "decision": decision, "reason": reason}
    connection.execute(DECISIONS.insert().values(at=database.now(connection), **row))


def decisions(connection: sa.Connection, before: int | None = None) -> list[Decision]:
    query = DECISIONS.select().order_by(DECISIONS.c.id.desc()).limit(PAGE)
    query = query.where(DECISIONS.c.id < before) if before else query
    return [Decision(*row) for row in connection.execute(query)]


def forget_decisions(connection: sa.Connection, days: int) -> None:
    connection.execute(DECISIONS.delete().where(DECISIONS.c.at < database.now(connection) - days * 86400))


def policy_summary(connection: sa.Connection) -> PolicySummary:
    return PolicySummary(*marks.read(connection, "cloud front") or ())


def save_policy_summary(connection: sa.Connection, summary: PolicySummary) -> None:
    marks.write(connection, "cloud front", summary)


def choice(connection: sa.Connection) -> str:
    return policy_summary(connection).in_force(marks.read(connection, "cloud choice"))


def choose(connection: sa.Connection, picked: str) -> None:
    """Jobs that have not gone are asked anew."""
    marks.write(connection, "cloud choice", picked)
    has_not_gone = CANDIDATES.c.state.in_(["stays", "would go"])
    connection.execute(CANDIDATES.update().where(has_not_gone).values(patience=None))
