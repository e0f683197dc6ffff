"""The two kinds of database, set up to behave alike."""

import sqlite3
from pathlib import Path
from urllib.parse import quote

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles

from gpudesk.core.errors import Refusal

CONNECT_SECONDS = 5
ANSWER_SECONDS = 120
MARIADB_LOCK_WAIT_TIMEOUT = 1205
URL_FORM = (
    "Write one line like mariadb://gpudesk:PASSWORD@localhost/gpudesk into it, with special characters "
    "of the password percent-encoded (@ as %40). Then run `gpudesk hub prepare`."
)


def sqlite(path: Path) -> sa.Engine:
    # mode=rw: whoever comes before `hub prepare` must not make a file that the others cannot open.
    url = sa.URL.create("sqlite", database=f"file:{quote(str(path))}", query={"mode": "rw", "uri": "true"})
    return sa.create_engine(url, poolclass=sa.NullPool, hide_parameters=True)


def mariadb(address: str) -> sa.Engine:
    """No message repeats the address, as it holds a password."""
    try:
        url = sa.make_url(address)
    except (sa.exc.ArgumentError, ValueError):
        url = sa.URL.create("unreadable")
    is_mariadb = url.get_backend_name() in ("mariadb", "mysql")
    if not is_mariadb or not url.database or "@" in (url.host or "") or len(address.split()) > 1:
        raise Refusal(
            "The file that database.url_file names holds no address of a MariaDB database.", URL_FORM
        )
    try:
        return sa.create_engine(
            url.set(drivername="mariadb+pymysql"),
            # Connections are kept: PyMySQL loads every public authority's certificate for each new one.
            pool_pre_ping=True,
            max_overflow=-1,
            hide_parameters=True,
            # As in SQLite, a read sees what others have committed since the transaction began.
            isolation_level="READ COMMITTED",
            connect_args={"connect_timeout": CONNECT_SECONDS, "read_timeout": ANSWER_SECONDS},
        )
    except ModuleNotFoundError:
        next_step = 'Install it with `pip install ".[mariadb]"` in gpudesk\'s checkout.'
        raise Refusal("database.url_file needs PyMySQL, which is not installed.", next_step) from None


def is_locked(error: sa.exc.DBAPIError) -> bool:
    if isinstance(cause := error.orig, sqlite3.OperationalError):
        return cause.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return cause is not None and cause.args[:1] == (MARIADB_LOCK_WAIT_TIMEOUT,)


@compiles(sa.Text, "mariadb")
def _text_of_any_length(*_: object, **__: object) -> str:
    """MariaDB's TEXT ends at 64 KB."""
    return "LONGTEXT"
