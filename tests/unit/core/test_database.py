import asyncio
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from gpudesk.app.schema import whole_schema
from gpudesk.app.site import load_site
from gpudesk.core import database
from gpudesk.core.database import acceptances, engines, events, migrating
from gpudesk.core.errors import Refusal, Unavailable
from gpudesk.features.courses import store as courses
from gpudesk.features.courses.tables import STUDENTS
from gpudesk.features.grants import store as grants
from gpudesk.policy.records import Lab
from gpudesk.runtime.records import read_records
from support.rows import fill, rows_in

SITE = load_site("salzburg")
FAILING_MIGRATION = """
import sqlalchemy as sa
from alembic import op
revision, down_revision = "next", {!r}
def upgrade():
    op.create_table("half", sa.Column("id", sa.Integer, primary_key=True))
    raise OSError("the disk is full")
"""


def at_once(engine, work, *arguments, threads=4):
    barrier = Barrier(threads)

    def run(_):
        with engine.begin() as connection:
            barrier.wait()
            return work(connection, *arguments)

    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(run, range(threads)))


def add_course(connection, ends_at):
    settings = {"assistants": ["ta"], "profiles": ["t4"], "image": "", "gpu_hours": 4, "material": ""}
    courses.add(connection, name="ml", title="Learning", owner="teacher", ends_at=ends_at, **settings)
    for login in ("ada", "bob"):
        student = courses.StudentRow("ml", login, None, "", login, "enrolled", password=f"{login}'s")
        courses.save_student(connection, student)


def test_the_migrations_give_the_tables_that_the_code_uses_and_keep_their_rows(engine):
    fill(engine)
    rows = rows_in(engine)
    database.migrate(engine)
    with engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), whole_schema()) == []
    assert rows_in(engine) == rows


def test_every_table_keeps_long_texts_any_script_exact_times_and_names_that_differ_in_case(engine, tmp_path):
    reference = sa.create_engine(f"sqlite:///{tmp_path}/reference")
    whole_schema().create_all(reference)
    fill(reference)
    fill(engine)
    assert rows_in(engine) == rows_in(reference)


def test_an_upgrade_from_the_first_revision_keeps_the_rows(empty_engine):
    database.migrate(empty_engine, migrating.revisions()[-1])
    with empty_engine.begin() as connection:
        acceptances.accept(connection, "ada", "digest")
    database.migrate(empty_engine)
    with empty_engine.connect() as connection:
        assert migrating.revision_of(connection) == migrating.revisions()[0]
        assert acceptances.accepted_by(connection, "ada") == {"digest"}


def test_an_upgrade_deletes_dropped_students_passwords_and_keeps_the_others(empty_engine):
    database.migrate(empty_engine, "006")
    with empty_engine.begin() as connection:
        settings = {"assistants": [], "profiles": [], "image": "", "gpu_hours": 4, "material": ""}
        courses.add(connection, name="ml", title="Learning", owner="teacher", ends_at=0, **settings)
        for login, state, password in [
            ("a", "enrolled", "kept"),
            ("b", "dropped", "x"),
            ("c", "dropped", None),
        ]:
            row = courses.StudentRow("ml", login, None, "", "", state, is_made_here=True, password=password)
            old = {name: value for name, value in row._asdict().items() if name != "password_given_at"}
            connection.execute(STUDENTS.insert().values(old))
    database.migrate(empty_engine)
    with empty_engine.connect() as connection:
        found = [(row.password, row.password_given_at) for row in courses.students(connection, "ml")]
        assert found == [("kept", None), (None, None), (None, 0)]
        assert courses.get(connection, "ml").revision == 2


def test_a_downloaded_password_is_kept_until_it_is_used_or_an_hour_has_passed(engine, monkeypatch):
    def held(connection):
        courses.forget_old_passwords(connection)
        return [student.login for student in courses.take_passwords(connection, "ml", again=True)]

    with engine.begin() as connection:
        add_course(connection, time.time())
        assert held(connection) == held(connection) == ["ada", "bob"]
        courses.forget_password(connection, "ada")
        assert held(connection) == ["bob"]
        later = time.time() + courses.KEEP_GIVEN_PASSWORD_SECONDS + 1
        monkeypatch.setattr(time, "time", lambda: later)
        assert held(connection) == []


def test_a_failed_migration_leaves_sqlite_as_it_was(tmp_path, monkeypatch):
    (tmp_path / "db").touch()
    database.migrate(engine := engines.sqlite(tmp_path / "db"))
    scripts = shutil.copytree(migrating.SCRIPTS, tmp_path / "scripts")
    (scripts / "versions/next.py").write_text(FAILING_MIGRATION.format(migrating.revisions()[0]))
    monkeypatch.setattr(migrating, "SCRIPTS", scripts)
    with pytest.raises(OSError, match="full"):
        database.migrate(engine)
    assert not sa.inspect(engine).has_table("half")


def test_the_database_of_a_newer_gpudesk_is_refused(engine):
    with engine.begin() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '999'")
    with pytest.raises(Refusal, match="revision 999, which only a newer gpudesk knows"):
        database.migrate(engine)


def test_a_database_without_tables_is_unavailable(empty_engine):
    with pytest.raises(Unavailable, match="hub prepare"):
        asyncio.run(database.transact(empty_engine, read_records, SITE))


def test_courses_grants_and_messages_are_read_as_they_were_written(engine):
    end = int(time.time()) + 86400
    lab = Lab("ml", end - 7200, end - 3600, "t4", ("c1",))
    with engine.begin() as connection:
        add_course(connection, end)
        courses.add_labs(connection, [lab])
        courses.change_student(connection, courses.students(connection, "ml")[0], extra_hours=2)
        courses.revise(connection, "ml", title="Deep learning")
        grants.add(connection, user="ada", partition="big", gpus=4, reason="Deadline", ends_at=end)
        grants.change(connection, grants.unfinished(connection)[0], state="granted")
        events.record(connection, "teacher", "granted", "4 GPUs", tell=["bob"], warn="ada")
    with engine.begin() as connection:
        records = read_records(connection, SITE)
        assert records.grants == {("ada", "big"): 4}
        (course,) = records.courses
        assert (course.title, course.labs, course.extra_hours) == ("Deep learning", (lab,), {"ada": 2})
        assert courses.last_ends(connection) == dict.fromkeys(["ada", "bob", "teacher", "ta"], end)
        (warning,) = events.warnings(connection)
        events.mark_read(connection, "ada", warning.id)
        events.mark_mailed(connection, warning)
        assert events.warnings(connection) == []
        assert [message.recipient for message in events.to_mail(connection)] == ["bob"]


def test_what_is_done_several_times_at_once_counts_once(engine):
    with engine.begin() as connection:
        add_course(connection, time.time())
    assert sorted(map(len, at_once(engine, courses.take_passwords, "ml"))) == [0, 0, 0, 2]
    at_once(engine, courses.note_login, "ada")
    at_once(engine, acceptances.accept, "ada", "digest")
    with engine.connect() as connection:
        assert list(courses.logins(connection, "ml")) == ["ada"]
        assert [event.kind for event in events.trail(connection)] == ["rules accepted"]


@pytest.mark.parametrize(
    "address",
    [
        "hunter2",
        "postgresql://gpudesk:hunter2@localhost/gpudesk",
        "mariadb://gpudesk:hunter2@localhost",
        "mariadb://gpudesk:hunter2@localhost:port/gpudesk",
        "mariadb://gpudesk:p@hunter2@localhost/gpudesk",
        "mariadb://gpudesk:hunter2@localhost/gpudesk\n# a comment",
    ],
)
def test_a_wrong_address_is_refused_without_its_password(address):
    with pytest.raises(Refusal, match="Write one line like") as refusal:
        engines.mariadb(address)
    assert "hunter2" not in str(refusal.value)


def test_a_wrong_password_is_named_but_not_shown(mariadb):
    engine = engines.mariadb(mariadb.new_address().replace("p%40", "hunter2"))
    with pytest.raises(Unavailable, match="Access denied") as refusal:
        asyncio.run(database.transact(engine, read_records, SITE))
    assert "hunter2" not in str(refusal.value)
