"""gpudesk's own database. The portal writes down what was asked for, and the worker what came of it."""

import asyncio
import os
import pwd
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import OperationalError, ProgrammingError

from gpudesk import deployment
from gpudesk.database import engines
from gpudesk.database.migrating import migrate
from gpudesk.errors import Unavailable
from gpudesk.site import Site

__all__ = ["URL_COPY", "connect", "failures_as_unavailable", "in_thread", "migrate", "transact"]
P = ParamSpec("P")
T = TypeVar("T")
URL_COPY = "database-url"
# Not the event loop's own pool, which a hung file server or SSSD can use up.
THREADS = ThreadPoolExecutor(8, "database")


def connect(site: Site) -> Engine:
    if not site.database.url_file:
        return engines.sqlite(deployment.database_file(site))
    # A file of mode 600 has one reader, so `hub prepare` gives each service a copy.
    me = pwd.getpwuid(os.geteuid()).pw_name
    for service in deployment.DATABASE_USERS:
        if deployment.account_of(service) == me:
            return engines.mariadb(deployment.service_secret(site, service, URL_COPY))
    return engines.mariadb(deployment.read_secret(site.database.url_file))


@contextmanager
def failures_as_unavailable() -> Iterator[None]:
    try:
        yield
    # A table that is not there yet is an OperationalError in SQLite, and a ProgrammingError in MariaDB.
    except (OperationalError, ProgrammingError) as error:
        if engines.is_locked(error):
            raise Unavailable(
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
