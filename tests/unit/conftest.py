import shutil
import sys
from subprocess import CompletedProcess

import pytest
import sqlalchemy as sa

from gpudesk.core import database
from gpudesk.core.database import engines
from support.mariadb import running_mariadb


@pytest.fixture(scope="session")
def mariadb():
    with running_mariadb() as server:
        yield server


@pytest.fixture(params=["sqlite", "mariadb"])
def empty_engine(request, tmp_path):
    if request.param == "mariadb":
        engine = engines.mariadb(request.getfixturevalue("mariadb").new_address())
        request.addfinalizer(engine.dispose)
        return engine
    (tmp_path / "gpudesk.sqlite").touch()
    engine = engines.sqlite(tmp_path / "gpudesk.sqlite")
    # No test loses power, and waiting for the disk would take most of their time.
    sa.event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA synchronous = OFF"))
    return engine


@pytest.fixture(scope="session")
def migrated_sqlite(tmp_path_factory):
    (path := tmp_path_factory.mktemp("migrated") / "gpudesk.sqlite").touch()
    database.migrate(engines.sqlite(path))
    return path


@pytest.fixture
def engine(empty_engine, migrated_sqlite, tmp_path):
    if empty_engine.name == "sqlite":
        shutil.copy(migrated_sqlite, tmp_path)
    else:
        database.migrate(empty_engine)
    return empty_engine


@pytest.fixture
def gpudesk(monkeypatch, capsys):
    """Runs the command in this process, which saves its imports."""

    def run(*arguments):
        from gpudesk.app.cli.main import main

        monkeypatch.setattr(sys, "argv", ["gpudesk", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        (out, err), code = capsys.readouterr(), ended.value.code
        return CompletedProcess(
            arguments, *((1, out, err + code) if isinstance(code, str) else (code, out, err))
        )

    return run
