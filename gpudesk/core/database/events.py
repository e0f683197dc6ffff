"""The audit trail, and the messages by which its events reach people."""

from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa

from gpudesk.core import database
from gpudesk.core.database.tables import EVENTS, MESSAGES

GPUDESK = "(gpudesk)"
ADMINISTRATOR = "(administrator)"
"""Root, on the command line."""
PAGE = 100
URGENT_SECONDS = 3600


class Event(NamedTuple):
    id: int
    at: float
    actor: str
    kind: str
    text: str


class Message(NamedTuple):
    id: int
    at: float
    kind: str
    text: str
    recipient: str
    is_read: bool


def record(
    connection: sa.Connection, actor: str, kind: str, text: str, tell: Collection[str] = (), warn: str = ""
) -> None:
    """In the transaction of the change itself. Who is to be warned sees it in JupyterLab too."""
    row = {"at": database.now(connection), "actor": actor, "kind": kind, "text": text}
    key = connection.execute(EVENTS.insert().values(row)).inserted_primary_key
    assert key
    unread = {"event_id": key[0], "is_read": False, "is_to_mail": True}
    for name in ({*tell} - {actor} | {warn}) - {""}:
        connection.execute(MESSAGES.insert().values(**unread, recipient=name, is_urgent=name == warn))


def trail(connection: sa.Connection, before: int | None = None) -> list[Event]:
    query = EVENTS.select().order_by(EVENTS.c.id.desc()).limit(PAGE)
    return [Event(*row) for row in connection.execute(query.where(EVENTS.c.id < before) if before else query)]


def _messages(connection: sa.Connection, wanted: sa.ColumnElement[bool]) -> list[Message]:
    columns = [*EVENTS.c["id", "at", "kind", "text"], *MESSAGES.c["recipient", "is_read"]]
    query = sa.select(*columns).join_from(MESSAGES, EVENTS).where(wanted).order_by(EVENTS.c.id.desc())
    return [Message(*row) for row in connection.execute(query.limit(PAGE))]


def inbox(connection: sa.Connection, user: str) -> list[Message]:
    return _messages(connection, MESSAGES.c.recipient == user)


def warnings(connection: sa.Connection) -> list[Message]:
    is_recent = EVENTS.c.at > database.now(connection) - URGENT_SECONDS
    return _messages(connection, MESSAGES.c.is_urgent & ~MESSAGES.c.is_read & is_recent)


def to_mail(connection: sa.Connection) -> list[Message]:
    return _messages(connection, MESSAGES.c.is_to_mail.is_(True))[::-1]


def mark_read(connection: sa.Connection, user: str, up_to: int) -> None:
    own = (MESSAGES.c.recipient == user) & (MESSAGES.c.event_id <= up_to)
    connection.execute(MESSAGES.update().where(own).values(is_read=True))


def mark_mailed(connection: sa.Connection, message: Message) -> None:
    this = (MESSAGES.c.event_id == message.id) & (MESSAGES.c.recipient == message.recipient)
    connection.execute(MESSAGES.update().where(this).values(is_to_mail=False))
