import os
import re
import shutil
from collections import deque
from pathlib import Path

import pytest

from gpudesk_notebook.home import storage
from gpudesk_notebook.home.storage import Storage
from gpudesk_notebook.status import memory, panel_html
from gpudesk_notebook.status.gpus import Reading
from gpudesk_notebook.status.idle import IdleClock, uses_gpu
from gpudesk_notebook.status.kernel_usage import KernelMemory
from gpudesk_notebook.status.notebook_status import NotebookStatus

GIB = 2**30
QUIET = Reading("GPU-1", "RTX", GIB, 8 * GIB, 0, {}, False)
UNKNOWN = QUIET._replace(memory_used=None, load=None)


def text_of(status):
    return " ".join(re.sub("<[^>]+>", " ", " ".join(panel_html.sections(status, 0).values())).split())


def test_a_missing_reading_is_not_available_and_never_zero():
    history = {"GPU-1": deque([QUIET, UNKNOWN, QUIET])}
    status = NotebookStatus(
        "1", gpus=[UNKNOWN], history=history, kernels=[KernelMemory("k", "a.ipynb", None)], ends_at=None
    )
    for label in ("Memory", "Load", "a.ipynb", "GPUs", "Storage", "Time left"):
        assert f"{label} not available" in text_of(status)
    assert panel_html.summary(status, 0).startswith("GPU not available")
    assert 'class="gpudesk-load" d="M148 100M150 100"' in panel_html.sections(status, 0)["gpu"]


def test_a_shared_gpu_says_so():
    assert "include other people" in text_of(NotebookStatus("1", gpus=[QUIET._replace(is_shared=True)]))


def test_only_the_jobs_own_use_of_a_gpu_counts():
    mine, shared = {7}, QUIET._replace(is_shared=True, load=90, memory_by_pid={8: GIB}, busy_pids=(8,))
    assert uses_gpu([QUIET, QUIET._replace(load=1)], mine) is True
    assert uses_gpu([shared._replace(busy_pids=(7, 8))], mine) is True
    assert [uses_gpu([gpu], mine) for gpu in (QUIET, UNKNOWN, shared)] == [False] * 3
    for unclear in (
        [],
        [UNKNOWN._replace(memory_by_pid={7: GIB})],
        [shared._replace(memory_by_pid={7: GIB})],
    ):
        assert uses_gpu(unclear, mine) is None


def test_work_without_the_gpu_is_remarked_on_once_it_has_lasted():
    clock = IdleClock(0, minutes=120, minutes_while_others_wait=30, warning_minutes=5)
    assert [clock.is_cpu_only(minute * 60, True, False) for minute in range(32)].index(True) == 30
    assert not clock.is_cpu_only(32 * 60, True, True)
    assert not any(clock.is_cpu_only(minute * 60, False, False) for minute in range(33, 99))
    assert not any(clock.is_cpu_only(minute * 60, True, None) for minute in range(99, 199))


@pytest.mark.parametrize(
    ("stored", "is_warned"),
    [
        (Storage(89 * GIB, 100 * GIB, True), False),
        (Storage(90 * GIB, 100 * GIB, True), True),
        (Storage(9500 * GIB, 10_000 * GIB, False), False),
        (Storage(19 * GIB, 20 * GIB, False), True),
    ],
)
def test_a_home_that_is_nine_tenths_full_is_warned_of(stored, is_warned):
    assert ("saving will fail" in text_of(NotebookStatus("1", storage=stored))) == is_warned


def test_ram_is_read_from_the_jobs_cgroup_of_version_2(tmp_path, monkeypatch):
    """The trial's own are of version 1."""
    job = tmp_path / "slurmstepd.scope/job_5"
    (job / "step_batch/user/task_0").mkdir(parents=True)
    files = {"max": str(4 * GIB), "stat": "anon 30\nfile 900\nshmem 5", "events": "oom 3\noom_kill 2"}
    for name, text in files.items():
        (job / f"memory.{name}").write_text(f"{text}\n")
    (tmp_path / "own").write_text("0::/slurmstepd.scope/job_5/step_batch/user/task_0\n")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "2048")
    assert memory.measure(77, tmp_path / "own") == (35, 4 * GIB, 2)
    (job / "memory.max").write_text("max\n")
    assert memory.measure(77, tmp_path / "own") == (77, 2 * GIB, 0)


def deadlines(clock, first, last, others_wait):
    """What the clock says in each of these minutes, in minutes."""
    said = (clock.deadline(minute * 60, others_wait) for minute in range(first, last + 1))
    return {deadline and deadline / 60 for deadline in said}


def test_the_warning_gets_its_full_time_when_others_come_late():
    clock = IdleClock(0, minutes=120, minutes_while_others_wait=30, warning_minutes=5)
    assert deadlines(clock, 0, 24, others_wait=True) == {None}
    assert deadlines(clock, 25, 60, others_wait=False) == {None}
    assert deadlines(clock, 61, 63, others_wait=True) == {66}
    assert deadlines(clock, 64, 114, others_wait=False) == {None}
    assert deadlines(clock, 115, 116, others_wait=False) == {120}
    clock.note_use(116 * 60)
    assert deadlines(clock, 117, 140, others_wait=True) == {None}


def test_time_in_suspension_is_not_idle_time():
    clock = IdleClock(0, minutes=120, minutes_while_others_wait=30, warning_minutes=5)
    assert deadlines(clock, 0, 26, others_wait=True) == {None, 30}
    assert deadlines(clock, 90, 114, others_wait=True) == {None}


@pytest.mark.parametrize(
    ("program", "prints", "expected"),
    [
        ("zfs", "3072\n10240", Storage(3072, 10240, True)),
        ("zfs", "-\n10240", Storage(0, 10240, True)),
        ("zfs", "3072\nnone", None),
        (
            "quota",
            "Disk quotas for user x (uid 1):\n Filesystem blocks quota\n /other 1 2 3\n /dev 12* 10 20 6days",
            Storage(12288, 10240, True),
        ),
        ("quota", " /dev 12 0 20 4 0 0", Storage(12288, 20480, True)),
        ("quota", " /dev 12 0 0 4 0 0", None),
    ],
)
def test_storage_is_the_quota_where_there_is_one_and_else_the_file_system(
    tmp_path, monkeypatch, program, prints, expected
):
    """The test machines have neither ZFS nor quotas, so scripts play the two commands. /dev is a mount anywhere."""
    (tmp_path / program).write_text(f"#!/bin/sh\necho '{prints}'\n")
    (tmp_path / program).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    usage = shutil.disk_usage("/dev")
    assert storage.measure(Path(os.devnull)) == (
        expected or Storage(usage.used, usage.used + usage.free, False)
    )
