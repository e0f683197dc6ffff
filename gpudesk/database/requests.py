"""What is asked of the worker: asked, then taken and answered, or else withdrawn."""

import asyncio
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import sqlalchemy as sa

from gpudesk.database import in_thread
from gpudesk.database.tables import REQUESTS
from gpudesk.errors import Unavailable

VALID_SECONDS = 30
TAKE_SECONDS = 5
SLOW_SECONDS = 1
ANSWER_SECONDS = 120
KEEP_SECONDS = 86400
# Whoever can write to the database on the command line. The hub has no user of this name.
ADMINISTRATOR = "(administrator)"


class Request(NamedTuple):
    id: int
    user: str
    action: str
    arguments: dict[str, Any]


class Answer(NamedTuple):
    status: int
    message: str
    result: Any = None


WORKER_IS_DOWN = Answer(
    503, "Nothing was changed, because gpudesk's worker is not running. Tell the administrator."
)
DATABASE_WAS_BUSY = Answer(
    503, "Nothing was changed, because gpudesk's database was locked or did not answer. Try again."
)
NO_ANSWER = Answer(504, "The worker has not answered yet. Look at what has changed before you try again.")


async def call(engine: sa.Engine, user: str, action: str, arguments: Mapping[str, Any]) -> Answer:
    try:
        request = await in_thread(ask, engine, user, action, arguments)
    except Unavailable as problem:
        return Answer(problem.status, f"Nothing was changed. {problem}")
    # The worker may carry it out from here on, so only a withdrawal shows that nothing was changed.
    began, was_held_up = time.monotonic(), False
    while (waited := time.monotonic() - began) < ANSWER_SECONDS:
        await asyncio.sleep(0.1)
        asked_at, is_withdrawn = time.monotonic(), False
        try:
            if outcome := await in_thread(answer_to, engine, request):
                return outcome
            is_withdrawn = waited > TAKE_SECONDS and await in_thread(withdraw, engine, request)
        except Unavailable:
            was_held_up = True
        was_held_up |= time.monotonic() - asked_at > SLOW_SECONDS
        if is_withdrawn:
            return DATABASE_WAS_BUSY if was_held_up else WORKER_IS_DOWN
    return NO_ANSWER


def ask(engine: sa.Engine, user: str, action: str, arguments: Mapping[str, Any]) -> int:
    row = {"asked_at": time.time(), "user": user, "action": action, "arguments": arguments, "state": "asked"}
    with engine.begin() as connection:
        connection.execute(REQUESTS.delete().where(REQUESTS.c.asked_at < time.time() - KEEP_SECONDS))
        key = connection.execute(REQUESTS.insert().values(row)).inserted_primary_key
    assert key
    return int(key[0])


def take_next(engine: sa.Engine) -> Request | None:
    """A request is taken once, so a worker that dies halfway never carries one out twice."""
    waiting = (REQUESTS.c.state == "asked") & (REQUESTS.c.asked_at > time.time() - VALID_SECONDS)
    with engine.connect() as connection:
        query = sa.select(*REQUESTS.c[Request._fields]).where(waiting).order_by(REQUESTS.c.id)
        row = connection.execute(query).first()
    return Request(*row) if row and _move(engine, row.id, "asked", state="taken") else None


def withdraw(engine: sa.Engine, request_id: int) -> bool:
    return _move(engine, request_id, "asked", state="withdrawn")


def answer(engine: sa.Engine, request_id: int, outcome: Answer) -> None:
    _move(engine, request_id, "taken", state="answered", **outcome._asdict())


def answer_to(engine: sa.Engine, request_id: int) -> Answer | None:
    """It is given once and not kept, as it may hold a password."""
    answered = (REQUESTS.c.id == request_id) & (REQUESTS.c.state == "answered")
    with engine.begin() as connection:
        if row := connection.execute(sa.select(*REQUESTS.c[Answer._fields]).where(answered)).first():
            connection.execute(REQUESTS.delete().where(answered))
    return Answer(*row) if row else None


def _move(engine: sa.Engine, request_id: int, old_state: str, **values: object) -> bool:
    unchanged = (REQUESTS.c.id == request_id) & (REQUESTS.c.state == old_state)
    with engine.begin() as connection:
        return connection.execute(REQUESTS.update().where(unchanged).values(**values)).rowcount == 1
