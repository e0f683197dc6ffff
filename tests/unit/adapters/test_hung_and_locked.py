"""Whatever hangs or is locked holds up only those who need it, and is named."""

import asyncio
import os
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import psutil
import pytest

from gpudesk.adapters.slurm import command, home_files
from gpudesk.adapters.slurm.launcher_client import STARTING_AT_ONCE, LauncherClient
from gpudesk.adapters.slurm.tag import Tag
from gpudesk.app.site import load_site
from gpudesk.core import database
from gpudesk.core.database import engines
from gpudesk.core.errors import Refusal, Unavailable
from gpudesk.core.shared_folder import read_shared
from gpudesk.runtime.records import read_records
from support.waiting import until

# In the place of sudo and the launcher. It notes each start, and does what the user's name says.
SUDO = """#!/bin/sh
echo "$2" >> "$0.calls"
case "$2" in
  --user=stuck*) until [ -e "$0.go" ]; do sleep 0.1; done; echo '{}' ;;
  --user=endless) exec yes ;;
  --user=noisy) exec yes >&2 ;;
  --user=forger) cat "$0.reply" ;;
  *) echo '{}' ;;
esac
"""
LATE_LAUNCHER = """
import subprocess, sys
from gpudesk.adapters.slurm.launcher_deadline import run_within
print(run_within(60, lambda: b"in time"))
print(run_within(2, lambda: subprocess.check_output(["sh", "-c", 'echo $$ > "$0"; exec sleep 600', sys.argv[1]])))
"""


@pytest.fixture
def sudo(tmp_path, monkeypatch):
    (program := tmp_path / "sudo").write_text(SUDO)
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    yield program
    program.with_suffix(".go").touch()


@pytest.fixture
def sqlite_engine(tmp_path):
    (tmp_path / "own.sqlite").touch()
    database.migrate(engine := engines.sqlite(tmp_path / "own.sqlite"))
    with closing(sqlite3.connect(tmp_path / "own.sqlite", isolation_level=None)) as other_program:
        yield engine, other_program


def test_launchers_that_hang_hold_up_only_their_own_users(sudo):
    stuck = [f"stuck{number}" for number in range(STARTING_AT_ONCE + 1)]

    async def work():
        as_user = LauncherClient(command.Slurm())
        hanging = [asyncio.create_task(as_user.runs(user)) for user in stuck for _ in range(6)]
        hanging += [asyncio.create_task(as_user.cancel(stuck[0], "1"))]
        await asyncio.sleep(0.1)
        await as_user.cancel("neighbour", "2")
        assert not any(task.done() for task in hanging)
        assert sudo.with_suffix(".calls").read_text().count(stuck[0]) == 1
        sudo.with_suffix(".go").touch()
        await asyncio.gather(*hanging)

    asyncio.run(work())
    assert len(sudo.with_suffix(".calls").read_text().split()) == len(stuck) + 2


@pytest.mark.parametrize("user", ["endless", "noisy"])
def test_the_hub_takes_only_so_much_from_a_launcher(sudo, user):
    with pytest.raises(command.NoAnswer, match="printed more than 4,000,000 bytes"):
        asyncio.run(LauncherClient(command.Slurm()).runs(user))


@pytest.mark.parametrize(
    "reply",
    ["", "[]", "{}", '{"jobs": [[1]]}', '{"refused": 1}', '{"jobs": [], "history": "x"}', "[" * 100_000],
    ids=range(7),
)
def test_a_reply_of_the_wrong_shape_says_nothing_about_the_job(sudo, reply):
    sudo.with_suffix(".reply").write_text(reply)
    with pytest.raises(command.NoAnswer, match="cannot be read"):
        asyncio.run(LauncherClient(command.Slurm()).inspect("forger", Tag("site", "notebook", "ab"), "1"))


def test_a_launcher_that_is_late_ends_with_all_that_it_started(tmp_path):
    printed = subprocess.check_output([sys.executable, "-c", LATE_LAUNCHER, tmp_path / "pid"], text=True)
    assert printed.splitlines() == ["b'in time'", "None"]
    pid = int((tmp_path / "pid").read_text())
    until(lambda: not any(p.pid == pid and p.info["cmdline"] for p in psutil.process_iter(["cmdline"])))


def test_a_home_that_hangs_is_named_and_its_files_read_as_empty(tmp_path, monkeypatch):
    (tmp_path / "log").write_text("words")
    back = threading.Event()
    monkeypatch.setattr(home_files, "READ_SECONDS", 0.1)
    monkeypatch.setattr(home_files, "FOLDER_SECONDS", 0.1)
    monkeypatch.setattr(home_files, "_open_without_waiting", lambda *_: back.wait() and -1)
    monkeypatch.setattr(home_files, "_prepare_logs", lambda _: back.wait())
    assert home_files.tail(tmp_path / "log") == ""
    with pytest.raises(Refusal, match=r"file server of your home folder .* gave no answer"):
        home_files.prepare_logs(tmp_path)
    back.set()


def test_hung_storage_costs_one_thread_and_leaves_the_database_its_own(sqlite_engine):
    back, calls = threading.Event(), []

    def read(path):
        calls.append(path)
        return back.wait()

    async def work():
        pages = await asyncio.gather(
            *(read_shared(read, "/s", 0.1) for _ in range(50)), return_exceptions=True
        )
        assert all(isinstance(page, Unavailable) for page in pages)
        assert calls == ["/s"]
        others = [asyncio.create_task(asyncio.to_thread(back.wait)) for _ in range(50)]
        try:
            await asyncio.sleep(0)
            await asyncio.wait_for(
                database.transact(sqlite_engine[0], read_records, load_site("salzburg")), 60
            )
        finally:
            back.set()
        await asyncio.gather(*others)
        assert await read_shared(read, "/s")

    asyncio.run(work())
