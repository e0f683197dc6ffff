"""gpudesk's own database. The worker alone writes what grants something, and the portal can only read."""

import asyncio
import os
import pwd
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import OperationalError, ProgrammingError

from gpudesk.core import deployment
from gpudesk.core.clock import SYSTEM_CLOCK, Clock
from gpudesk.core.database import engines
from gpudesk.core.database.migrating import migrate
from gpudesk.core.database.tables import MARKS
from gpudesk.core.errors import Unavailable
from gpudesk.core.settings.site import BaseSite

__all__ = [
    "URL_COPY",
    "Locked",
    "connect",
    "failures_as_unavailable",
    "in_thread",
    "migrate",
    "now",
    "transact",
    "try_writing",
]
P = ParamSpec("P")
T = TypeVar("T")
URL_COPY = "database-url"
# Not the event loop's own pool, which a hung file server or SSSD can use up.
THREADS = ThreadPoolExecutor(8, "database")


class Locked(Unavailable):
    pass


def connect(site: BaseSite, clock: Clock = SYSTEM_CLOCK) -> Engine:
    engine = _engine(site)
    engine.update_execution_options(clock=clock)
    return engine


def _engine(site: BaseSite) -> Engine:
    if not site.database.url_file:
        return engines.sqlite(deployment.database_file(site))
    # A file of mode 600 has one reader, so `hub prepare` gives each service a copy.
    me = pwd.getpwuid(os.geteuid()).pw_name
    for service in deployment.DATABASE_USERS:
        if deployment.account_of(service) == me:
            return engines.mariadb(deployment.service_secret(site, service, URL_COPY))
    return engines.mariadb(deployment.read_secret(site.database.url_file))


def now(connection: Connection) -> float:
    """By the clock that `connect` was given."""
    clock: Clock = connection.get_execution_options().get("clock", SYSTEM_CLOCK)
    return clock.time()


def try_writing(connection: Connection) -> None:
    """This changes nothing, but fails like any change while another program holds the lock."""
    connection.execute(MARKS.delete().where(MARKS.c.name == ""))


@contextmanager
def failures_as_unavailable() -> Iterator[None]:
    try:
        yield
    # A table that is not there yet is an OperationalError in SQLite, and a ProgrammingError in MariaDB.
    except (OperationalError, ProgrammingError) as error:
        if engines.is_locked(error):
            raise Locked(
                "gpudesk's database is locked by another program.",
                "Try again in a minute, and tell the administrator if it lasts.",
            ) from None
        raise Unavailable(
            f"gpudesk's database cannot be used ({error.orig}).",
            "Ask the administrator to check it, and to run `gpudesk hub prepare`.",
        ) from None


async def in_thread(work: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> T:
    """For any call that uses the database."""

    def run() -> T:
        with failures_as_unavailable():
            return work(*arguments, **options)

    return await asyncio.wrap_future(THREADS.submit(run))


async def transact(
    engine: Engine, work: Callable[Concatenate[Connection, P], T], *arguments: P.args, **options: P.kwargs
) -> T:
    """One transaction, off the event loop."""

    def run() -> T:
        with engine.begin() as connection:
            return work(connection, *arguments, **options)

    return await in_thread(run)
