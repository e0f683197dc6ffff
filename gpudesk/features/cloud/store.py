"""The cloud's records: instances, the jobs that were considered, and the log of decisions."""

from typing import Literal, NamedTuple

import sqlalchemy as sa

from gpudesk.core import database
from gpudesk.core.database import marks
from gpudesk.features.cloud import budget
from gpudesk.features.cloud.budget import BudgetStatus, Rental
from gpudesk.features.cloud.settings import CloudSite
from gpudesk.features.cloud.tables import CASES, DECISIONS, RENTALS
from gpudesk.features.cloud.waiting_rule import Front

PAGE = 100


class Case(NamedTuple):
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


def standing(connection: sa.Connection, site: CloudSite, now: float) -> BudgetStatus:
    assert site.burst
    since = budget.month_start(now, site.zone)
    rentals = _rentals(connection, RENTALS.c.ended_at.is_(None) | (RENTALS.c.ended_at > since))
    to_jobs = connection.scalar(sa.select(sa.func.sum(CASES.c.promise))) or 0
    return budget.standing(site.burst.monthly_budget, rentals, to_jobs, since, now)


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
    assert site.burst
    if change_rental(connection, rental, ended_at=(now := database.now(connection))):
        cost = site.burst.money(rental._replace(ended_at=now).cost(0, now))
        decide(connection, rental.node, "stopped", f"{why} It has cost {cost}.")


def cases(connection: sa.Connection) -> dict[str, Case]:
    return {row.job_id: Case(*row) for row in connection.execute(CASES.select())}


def reasons(connection: sa.Connection) -> dict[str, str]:
    """By job, for its owner."""
    query = sa.select(CASES.c.job_id, CASES.c.reason).where(CASES.c.state != "would go")
    return {row.job_id: row.reason for row in connection.execute(query)}


def save_cases(connection: sa.Connection, before: dict[str, Case], after: dict[str, Case]) -> None:
    """Logs each one whose state or reason is new."""
    for job_id, old in before.items():
        if after.get(job_id) != old:
            connection.execute(CASES.delete().where(CASES.c.job_id == job_id))
    for job_id, case in after.items():
        if (known := before.get(job_id)) != case:
            connection.execute(CASES.insert().values(case._asdict()))
            if not known or (known.state, known.reason) != (case.state, case.reason):
                decide(connection, job_id, case.state, case.reason, case.user)


def release_promises(connection: sa.Connection, job_ids: list[str]) -> None:
    connection.execute(CASES.update().where(CASES.c.job_id.in_(job_ids)).values(promise=0))


def decide(connection: sa.Connection, subject: str, decision: str, reason: str, user: str = "") -> None:
    row = {
        "at": database.now(connection),
        "subject": subject,
        "user": user,
        "decision": decision,
        "reason": reason,
    }
    connection.execute(DECISIONS.insert().values(row))


def decisions(connection: sa.Connection, before: int | None = None) -> list[Decision]:
    query = DECISIONS.select().order_by(DECISIONS.c.id.desc()).limit(PAGE)
    query = query.where(DECISIONS.c.id < before) if before else query
    return [Decision(*row) for row in connection.execute(query)]


def forget_decisions(connection: sa.Connection, before: float) -> None:
    connection.execute(DECISIONS.delete().where(DECISIONS.c.at < before))


def front(connection: sa.Connection) -> Front:
    return Front(*marks.read(connection, "cloud front") or ())


def choice(connection: sa.Connection) -> str:
    return front(connection).in_force(marks.read(connection, "cloud choice"))


def choose(connection: sa.Connection, picked: str) -> None:
    """Jobs that have not gone are asked anew."""
    marks.write(connection, "cloud choice", picked)
    connection.execute(CASES.update().where(CASES.c.state.in_(["stays", "would go"])).values(patience=None))
