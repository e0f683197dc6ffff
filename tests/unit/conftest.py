import pytest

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
    return engines.sqlite(tmp_path / "gpudesk.sqlite")


@pytest.fixture
def engine(empty_engine):
    database.migrate(empty_engine)
    return empty_engine
