"""Reads and saves the pool's state."""

from collections import Counter
from collections.abc import Collection
from dataclasses import asdict

import sqlalchemy as sa

from gpudesk.core import database
from gpudesk.core.database import events, marks, outside_use
from gpudesk.features.pool.state import OPEN, Gpu, Loan, PoolState
from gpudesk.features.pool.tables import GPUS, LOANS

SOURCE = "pool"
HAS_GPUS = LOANS.c.id.in_(sa.select(GPUS.c.loan).where(GPUS.c.loan.is_not(None)))
IS_UNFINISHED = LOANS.c.state.in_(OPEN) | HAS_GPUS


def read(connection: sa.Connection, with_finished: bool = False) -> PoolState:
    loans = connection.execute(LOANS.select() if with_finished else LOANS.select().where(IS_UNFINISHED))
    by_id = {row.id: Loan(**row._asdict()) for row in loans}
    gpus = connection.execute(GPUS.select().order_by(GPUS.c.name))
    return PoolState(by_id, {row.device: Gpu(**row._asdict()) for row in gpus})


def add(connection: sa.Connection, loan: Loan) -> None:
    """It gives the loan its number."""
    row = {name: value for name, value in asdict(loan).items() if name != "id"}
    key = connection.execute(LOANS.insert().values(row)).inserted_primary_key
    assert key
    loan.id = key[0]


def save(
    connection: sa.Connection,
    before: PoolState,
    after: PoolState,
    actor: str = events.GPUDESK,
    admins: Collection[str] = (),
) -> None:
    """What has changed, with its notices and its usage."""
    for loan in after.loans.values():
        if loan != (earlier := before.loans[loan.id]):
            connection.execute(LOANS.update().where(LOANS.c.id == loan.id).values(asdict(loan)))
            _count_use(connection, after, earlier, loan)
    for device in before.gpus.keys() | after.gpus.keys():
        if (gpu := after.gpus.get(device)) != before.gpus.get(device):
            connection.execute(GPUS.delete().where(GPUS.c.device == device))
            if gpu:
                connection.execute(GPUS.insert().values(asdict(gpu)))
    for kind, text, tell, warn, is_for_admins in after.notices:
        events.record(connection, actor, kind, text, {*tell, *(admins if is_for_admins else ())}, warn)


def _count_use(connection: sa.Connection, state: PoolState, earlier: Loan, loan: Loan) -> None:
    if earlier.state == "lent":
        outside_use.move_ends(connection, SOURCE, f"{loan.id} ", loan.ends_at)
    elif loan.state == "lent":
        for model, gpus in Counter(gpu.model for gpu in state.gpus_of(loan)).items():
            held = (model, gpus, loan.since, loan.ends_at)
            waited = round(loan.since - earlier.since)
            use = outside_use.Use(SOURCE, f"{loan.id} {model}", loan.user, *held, loan.account, waited)
            outside_use.record(connection, use)


def forget_loans(connection: sa.Connection, days: int) -> None:
    connection.execute(
        LOANS.delete().where(~IS_UNFINISHED, LOANS.c.since < database.now(connection) - days * 86400)
    )


def trouble(connection: sa.Connection) -> str:
    """What held the last round up, if anything."""
    return str(marks.read(connection, "pool trouble") or "")


def note_trouble(connection: sa.Connection, text: str) -> None:
    marks.write(connection, "pool trouble", text)
