"""Keeps Jupyter's list of trusted notebooks and IPython's history on the node while a job runs.

SQLite stays locked after a full disk, and its locks hang on NFS. So the home's files are only ever copied, and
replaced whole. Rows are merged, since the user may have several notebooks.
"""

import contextlib
import json
import os
import shutil
import sqlite3
import threading
from collections.abc import Callable
from pathlib import Path

from gpudesk.core.files import replacing
from gpudesk_notebook.job import job_folder

HISTORY = "GPUDESK_HISTORY"
SECRET = "notebook_secret"


def _merge_trust(database: sqlite3.Connection) -> None:
    database.execute(
        "INSERT INTO nbsignatures (algorithm, signature, path, last_seen) "
        "SELECT algorithm, signature, path, last_seen FROM job.nbsignatures AS new WHERE NOT EXISTS "
        "(SELECT 1 FROM main.nbsignatures WHERE algorithm = new.algorithm AND signature = new.signature)"
    )


def _merge_history(database: sqlite3.Connection) -> None:
    """Two notebooks give out the same session numbers. A session's start tells it apart."""
    numbers = dict(database.execute("SELECT start, session FROM main.sessions"))
    new = "SELECT session, start, end, num_cmds, remark FROM job.sessions ORDER BY session"
    for own, start, *rest in database.execute(new).fetchall():
        if (number := numbers.get(start)) is None:
            adding = "INSERT INTO main.sessions (start, end, num_cmds, remark) VALUES (?, ?, ?, ?)"
            number = database.execute(adding, (start, *rest)).lastrowid
        elif rest[0]:
            ending = "UPDATE main.sessions SET end = ?, num_cmds = ? WHERE session = ? AND end IS NULL"
            database.execute(ending, (*rest[:2], number))
        for table, columns in (("history", "source, source_raw"), ("output_history", "output")):
            copying = f"INSERT OR IGNORE INTO main.{table} SELECT ?, line, {columns} FROM job.{table}"
            database.execute(f"{copying} WHERE session = ?", (number, own))


class Database:
    def __init__(self, home_file: Path, merge: Callable[[sqlite3.Connection], None]) -> None:
        self.file = job_folder.path(home_file.name)
        self._home_file, self._merge = home_file, merge
        if not _copy_if_whole(home_file, self.file):
            self.file.unlink(missing_ok=True)
        self._saved_as_of = self._changed_at()

    def _changed_at(self) -> int:
        return self.file.stat().st_mtime_ns if self.file.exists() else 0

    def save(self) -> None:
        if (changed_at := self._changed_at()) == self._saved_as_of:
            return
        merged = self.file.with_suffix(".merged")
        if _copy_if_whole(self._home_file, merged):
            with contextlib.closing(sqlite3.connect(merged)) as database, database:
                database.execute("ATTACH ? AS job", (str(self.file),))
                self._merge(database)
        else:
            merged.unlink(missing_ok=True)
            with contextlib.closing(sqlite3.connect(self.file)) as database:
                database.execute("VACUUM INTO ?", (str(merged),))
        _replace(self._home_file, merged)
        merged.unlink()
        self._saved_as_of = changed_at


class Databases:
    """Its calls block."""

    def __init__(self, jupyter_data: Path, ipython: Path) -> None:
        self._secret, self._home_secret = job_folder.path(SECRET), jupyter_data / SECRET
        self._secret.write_bytes(_read_secret(self._home_secret) or os.urandom(512).hex().encode())
        self._trust = Database(jupyter_data / "nbsignatures.db", _merge_trust)
        self._history = Database(ipython / "profile_default/history.sqlite", _merge_history)
        self._saving = threading.Lock()

    def announce(self) -> None:
        """To the server, to `jupyter trust` and to IPython."""
        os.environ[HISTORY] = str(self._history.file)
        notary = {"db_file": str(self._trust.file), "secret_file": str(self._secret)}
        folder = job_folder.path("config")
        folder.mkdir()
        (folder / "jupyter_config.json").write_text(json.dumps({"NotebookNotary": notary}))
        job_folder.put_first("JUPYTER_CONFIG_PATH", folder)

    def save(self) -> None:
        """What a full home does not take now is tried again the next time."""
        with self._saving:
            for step in (self._save_secret, self._trust.save, self._history.save):
                with contextlib.suppress(OSError, sqlite3.Error):
                    step()

    def _save_secret(self) -> None:
        if not _read_secret(self._home_secret):
            _replace(self._home_secret, self._secret)


def _read_secret(file: Path) -> bytes:
    with contextlib.suppress(OSError):
        return file.read_bytes() if file.is_file() else b""
    return b""


def _copy_if_whole(source: Path, target: Path) -> bool:
    with contextlib.suppress(OSError, sqlite3.Error):
        if source.is_file():
            shutil.copyfile(source, target)
            with contextlib.closing(sqlite3.connect(target)) as database:
                has_tables = database.execute("SELECT 1 FROM sqlite_master").fetchone()
                return bool(has_tables) and database.execute("PRAGMA quick_check").fetchone() == ("ok",)
    return False


def _replace(target: Path, source: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with replacing(target, 0o600) as draft:
        shutil.copyfile(source, draft)
    # SQLite would roll the new file back with it.
    target.with_name(f"{target.name}-journal").unlink(missing_ok=True)
