"""Backup and restore in a private folder, where root plays the services. The trial tests the real accounts."""

import json
import pwd
import random
import shutil
import sqlite3
import tomllib
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from threading import Event

import pytest
import tomli_w

from gpudesk.app.backup import archive, databases, restoring
from gpudesk.app.backup.saving import back_up
from gpudesk.app.site import load_site, site_path
from gpudesk.core import database, deployment
from gpudesk.core.database import acceptances, events, migrating
from gpudesk.core.errors import Refusal
from support.rows import fill, rows_in
from support.waiting import until

DATABASE_GROUP = 4242


class Machine:
    def __init__(self, root):
        self.root, self.site_file = root, root / "etc/site.toml"

    def write(self, name, text):
        (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o600)
        return str(path)

    def install(self, address=None, revision="head", **changes):
        keys = tomllib.loads(site_path("salzburg").read_text()) | changes
        keys["hub"]["state_folder"] = str(self.root / "state")
        keys["freeipa"]["password_file"] = self.write("etc/password", "the hub's")
        keys["freeipa"]["worker_password_file"] = self.write("etc/worker-password", "the worker's")
        keys.pop("mail", None)
        if address:
            keys["database"] = {"url_file": self.write("etc/database-url", address)}
        else:
            self.write("state/worker/gpudesk.sqlite", "")
        self.write("etc/site.toml", tomli_w.dumps(keys))
        self.write("etc/jupyterhub_config.py", "# ours")
        self.write("state/hub/internal-ssl/hub-ca/hub-ca.key", "a key")
        self.write("state/hub/admin-token", "a token")
        self.write("state/worker/files/0a1b", "a submission")
        with closing(sqlite3.connect(self.write("state/hub/jupyterhub.sqlite", ""))) as hub:
            hub.executescript("CREATE TABLE users (name); INSERT INTO users VALUES ('ada')")
        database.migrate(self.engine, revision)
        return self

    @property
    def engine(self):
        return database.connect(load_site(str(self.site_file)))

    def back_up(self, name="backup.zip"):
        return back_up(self.site_file, self.root.parent / name)[0]

    def restore(self, backup, keep_site=False):
        return restoring.restore(backup, self.site_file, keep_site)[1]

    def files(self):
        return {str(p.relative_to(self.root)): p.is_file() and p.read_bytes() for p in self.root.rglob("*")}


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setattr(deployment, "system_account", lambda service: pwd.getpwuid(0))
    monkeypatch.setattr(deployment, "database_group", lambda: DATABASE_GROUP)
    monkeypatch.setattr(restoring, "running_services", list)
    monkeypatch.setattr(restoring, "make_system_accounts", list)
    return Machine(tmp_path / "machine")


@pytest.fixture(params=["sqlite", "mariadb"])
def address(request):
    return request.getfixturevalue("mariadb").new_address() if request.param == "mariadb" else None


def rewritten(backup, manifest=(), files=()):
    with zipfile.ZipFile(backup) as old:
        content = {name: old.read(name) for name in old.namelist()} | dict(files)
    content["manifest.json"] = json.dumps(json.loads(content["manifest.json"]) | dict(manifest))
    with zipfile.ZipFile(changed := backup.with_name("changed.zip"), "w") as new:
        for name, data in content.items():
            if data is not None:
                new.writestr(name, data)
    return changed


def test_a_lost_machine_comes_back_with_every_row_and_secret(machine, address):
    fill(machine.install(address).engine)
    rows, files, backup = rows_in(machine.engine), machine.files(), machine.back_up()
    assert backup.stat().st_mode & 0o777 == 0o600
    with machine.engine.begin() as connection:
        events.record(connection, "ada", "later", "after the backup")
    shutil.rmtree(machine.root)

    machine.restore(backup)
    assert rows_in(machine.engine) == rows
    for name, content in files.items():
        path = machine.root / name
        if content and path.suffix != ".sqlite":
            assert path.read_bytes() == content
            assert path.stat().st_mode & 0o777 == (0o644 if path == machine.site_file else 0o600)
    with closing(sqlite3.connect(machine.root / "state/hub/jupyterhub.sqlite")) as hub:
        assert hub.execute("SELECT * FROM users").fetchall() == [("ada",)]


def test_what_a_restore_replaces_is_kept(machine, address):
    backup = machine.install(address).back_up()
    fill(machine.engine)
    newer = rows_in(machine.engine)
    machine.write("etc/password", "changed since")
    kept = {path.name.partition(".before-restore-")[0]: path for path in machine.restore(backup)}
    assert set(kept) == {"password", "hub", *(["mariadb.sqlite", "files"] if address else ["worker"])}
    assert kept["password"].read_text() == "changed since"
    old = kept["mariadb.sqlite"] if address else kept["worker"] / "gpudesk.sqlite"
    assert old.stat().st_mode & 0o777 == 0o600
    assert rows_in(database.engines.sqlite(old)) == newer
    assert not any(rows_in(machine.engine).values())


def test_a_site_moves_from_sqlite_to_mariadb(machine, mariadb):
    fill(machine.install().engine)
    rows, backup = rows_in(machine.engine), machine.back_up()
    machine.install(mariadb.new_address()).restore(backup, keep_site=True)
    assert machine.engine.name == "mariadb"
    assert rows_in(machine.engine) == rows


def test_a_backup_of_an_older_database_is_migrated(machine, address):
    with machine.install(address, migrating.revisions()[-1]).engine.begin() as connection:
        acceptances.accept(connection, "ada", "digest")
    machine.restore(machine.back_up())
    assert rows_in(machine.engine)["acceptances"] == [("ada", "digest")]


def test_a_backup_under_writes_holds_whole_transactions_only(machine, address):
    engine, done, written = machine.install(address).engine, Event(), []

    def keep_writing():
        while not done.wait(0.02):
            with engine.begin() as connection:
                events.record(connection, "teacher", "granted", "text", tell=["ada", "bob"])
            written.append(1)

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(keep_writing)
        try:
            until(lambda: written, every=0.01)
            backup = machine.back_up()
        finally:
            done.set()
        writer.result()
    machine.restore(backup)
    rows = rows_in(engine)
    assert len(rows["messages"]) == 2 * len(rows["events"]) > 0


@pytest.mark.parametrize(
    ("manifest", "files", "cause"),
    [
        ({"format": 2}, {}, "has format 2.* Upgrade first"),
        ({"versions": {"gpudesk": "99.0", "jupyterhub": "6.0"}}, {}, "from gpudesk 99.0"),
        ({"versions": {"gpudesk": "0.1", "jupyterhub": "10.0"}}, {}, "from jupyterhub 10.0"),
        ({"files": "none"}, {}, "manifest is not valid"),
        ({"files": {}}, {}, "it lacks"),
        ({}, {"hub/admin-token": "another"}, "hub/admin-token has changed"),
        ({}, {"hub/admin-token": None}, "no item named 'hub/admin-token'"),
    ],
)
def test_a_newer_or_changed_backup_is_refused_and_changes_nothing(machine, manifest, files, cause):
    backup, before = machine.install().back_up(), machine.files()
    with pytest.raises(Refusal, match=cause):
        machine.restore(rewritten(backup, manifest, files))
    assert machine.files() == before


def test_no_damage_goes_unnoticed(machine, tmp_path):
    backup, seeded = machine.install().back_up(), random.Random(7)
    whole = backup.read_bytes()
    expected = archive.unpack(backup, tmp_path / "whole").files
    for length in (0, 100, len(whole) // 2, len(whole) - 1):
        backup.write_bytes(whole[:length])
        with pytest.raises(Refusal, match="is damaged"):
            restoring.check(backup)
    for place in [*seeded.sample(range(len(whole)), 50), *range(len(whole) - 100, len(whole))]:
        backup.write_bytes(whole[:place] + bytes([whole[place] ^ 0x8C]) + whole[place + 1 :])
        try:
            assert archive.unpack(backup, tmp_path / "damaged").files == expected  # A date, say, was hit.
        except Refusal as refusal:
            assert "is damaged" in refusal.cause


def test_a_restore_that_fails_halfway_puts_everything_back(machine, address, monkeypatch):
    backup = machine.install(address).back_up()
    fill(machine.engine)
    machine.write("etc/password", "changed since")
    files, rows = machine.files(), rows_in(machine.engine)
    move, replace_rows = shutil.move, databases._replace_rows

    def move_but_not_the_database(source, target):
        if Path(source).name == "worker":
            raise OSError("No space left on device")
        return move(source, target)

    def fail_before_the_commit(tables, source, target):
        replace_rows(tables, source, target)
        if target.engine.name == "mariadb":
            raise OSError("No space left on device")

    monkeypatch.setattr(shutil, "move", move_but_not_the_database)
    monkeypatch.setattr(databases, "_replace_rows", fail_before_the_commit)
    with pytest.raises(OSError, match="No space"):
        machine.restore(backup)
    assert (machine.files(), rows_in(machine.engine)) == (files, rows)


def test_the_backup_of_another_site_does_not_go_under_this_site_file(machine):
    backup = machine.install().back_up()
    with pytest.raises(Refusal, match=r'id is "salzburg".* here is "other"'):
        machine.install(id="other").restore(backup, keep_site=True)


def test_a_damaged_database_gives_no_backup_and_is_mended_by_a_restore(machine):
    backup = machine.install().back_up()
    machine.write("state/worker/gpudesk.sqlite", "not a database" * 100)
    with pytest.raises(Refusal, match="restore an earlier backup"):
        machine.back_up("second.zip")
    assert {path.name for path in backup.parent.iterdir()} == {"machine", backup.name}
    machine.restore(backup)
    assert rows_in(machine.engine)["events"] == []
    assert (machine.root / "state/worker/gpudesk.sqlite").stat().st_gid == DATABASE_GROUP


def test_a_backup_overwrites_nothing_and_names_a_missing_secret(machine, tmp_path):
    backup = machine.install().back_up()
    with pytest.raises(Refusal, match="exists already"):
        machine.back_up()
    (machine.root / "etc/worker-password").unlink()
    dated, missing = back_up(machine.site_file, tmp_path)
    assert dated != backup and dated.name.startswith("gpudesk-salzburg-")
    assert missing == [machine.root / "etc/worker-password"]
