"""Who has accepted which text of the rules."""

import hashlib

import sqlalchemy as sa

from gpudesk.core.database import events
from gpudesk.core.database.tables import ACCEPTANCES, insert_unless_there


def digest_of(text: str) -> str:
    """Breaking its lines anew does not change a text."""
    return hashlib.sha256(" ".join(text.split()).encode()).hexdigest()


def accepted_by(connection: sa.Connection, user: str) -> set[str]:
    return set(connection.scalars(sa.select(ACCEPTANCES.c.digest).where(ACCEPTANCES.c.user == user)))


def accept(connection: sa.Connection, user: str, digest: str) -> None:
    if connection.execute(insert_unless_there(ACCEPTANCES).values(user=user, digest=digest)).rowcount:
        events.record(connection, user, "rules accepted", f"{user} accepted the rules, version {digest[:8]}.")
