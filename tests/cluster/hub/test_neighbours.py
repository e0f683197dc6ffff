"""One user cannot hold the others up."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from gpudesk_trial.machines import ENVIRONMENT, INTERFACE
from support.waiting import until

# A file system that never answers, until standard input is closed.
HANG = """
import ctypes, os, sys
libc, folder, device = ctypes.CDLL(None), sys.argv[1].encode(), os.open("/dev/fuse", os.O_RDWR)
options = f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other"
assert libc.mount(b"hung", folder, b"fuse", 0, options.encode()) == 0
print("mounted", flush=True)
sys.stdin.read()
os.close(device)
libc.umount2(folder, 2)
"""


@contextmanager
def hung(folder):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        INTERFACE.command("python3", "-c", HANG, folder), env=ENVIRONMENT, **pipes
    ) as mount:
        assert mount.stdout.readline() == "mounted\n"
        yield


@pytest.mark.long
def test_odd_files_and_a_launcher_that_hangs_hold_up_nobody_else(trial, hub):
    session, _ = hub.log_in("student1")

    def runs_page():
        return session.get(f"{trial.url}/hub/runs", timeout=120).text

    def hanging():
        return trial.attempt("pgrep", "--uid=student1", "--full", "sleep 600|gpudesk-launcher").stdout

    hang = '[ "$USER" = student1 ] && exec sleep 600; exec $real "$@"'
    with trial.wrapped("squeue", hang), ThreadPoolExecutor(8) as threads:
        loads = [threads.submit(runs_page) for _ in range(8)]
        until(hanging)
        assert hub.submit("student2", profile="cpu")
        assert all("Your runs cannot be listed" in load.result() for load in loads)
        until(lambda: not hanging(), 10)

    trial.run("mkdir", "-p", ".gpudesk/runs", user="student1")
    runs = INTERFACE.path("/home/student1/.gpudesk/runs")
    try:
        os.mkfifo(runs / "1-a.txt")
        os.mkfifo(runs / "1-a.log")
        (runs / "2-b.txt").write_text("folder\nthe huge one ")
        os.truncate(runs / "2-b.txt", 300_000_000)
        page = runs_page()
    finally:
        shutil.rmtree(runs)
    assert "the huge one" in page
    assert len(page) < 1_000_000


def test_while_the_shared_folder_hangs_only_the_pages_that_read_it_fail(trial, hub):
    (session, _), token = hub.log_in("student1"), hub.token("student1")
    with hung(trial.site.storage.shared), ThreadPoolExecutor(80) as threads:
        # More than the threads that an event loop has on any machine.
        pages = [threads.submit(hub.request, "GET", "/services/gpudesk/data", token) for _ in range(40)]
        pages += [
            threads.submit(session.get, f"{trial.url}/hub/applications", timeout=120) for _ in range(40)
        ]
        for page in (page.result() for page in pages):
            assert (page.status_code, "file server does not answer" in page.text) == (503, True)
        job_id = hub.start("student1", profile="cpu", hours=1)
        assert hub.request("POST", f"/services/gpudesk/api/jobs/{job_id}/extend", token).status_code == 200
