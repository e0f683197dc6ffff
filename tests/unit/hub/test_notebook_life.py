"""A notebook's life under a clock that the test moves, for waits too long to sit through."""

import asyncio
import logging
import time
from types import SimpleNamespace

from gpudesk.adapters.slurm.job_request import Resources
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.launcher_client import Inspection
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.adapters.slurm.tag import Tag
from gpudesk.adapters.slurm.watcher import Watcher
from gpudesk.core.clock import SYSTEM_CLOCK
from gpudesk_spawner.life import Queued, Running, Starting
from gpudesk_spawner.notebook import Cluster, Launch, Notebook
from gpudesk_spawner.spawner import GpudeskSpawner

TAG = Tag("salzburg", "notebook", "0123456789abcdef")
LAUNCH = Launch(
    TAG, "student1", 1001, "rtx2080ti", Resources("rtx2080ti", "a", "q", "rtx2080ti", 1, 4, 24, 120)
)
WEEK = 7 * 86400


def follow(monkeypatch, *sightings):
    """Each sighting is (seconds since the last, the job's state). Returns the notebook and what it cancelled."""
    now, cancelled = [time.time()], []
    monkeypatch.setattr(time, "time", lambda: now[0])

    async def inspect(*arguments):
        return Inspection([], [], "the log")

    async def cancel(user, job_id):
        cancelled.append(job_id)

    async def run():
        watcher = Watcher(None, None, logging.getLogger(), SYSTEM_CLOCK)
        cluster = Cluster(watcher, SimpleNamespace(inspect=inspect, cancel=cancel), logging.getLogger())
        notebook = Notebook(cluster, LAUNCH, Queued("7"), lambda *_: None)
        for seconds, state in sightings:
            now[0] += seconds
            watcher.snapshot.asked_at = now[0]
            watcher.snapshot.value = Snapshot([Job("7", 1001, state, node="c1", tag=TAG)], [], now[0])
            await notebook.check()
        return notebook

    return asyncio.run(run()), cancelled


def test_a_week_in_the_queue_ends_nothing_and_does_not_count_against_the_start(monkeypatch):
    notebook, cancelled = follow(
        monkeypatch, (1, "PENDING"), (WEEK, "PENDING"), (3, "RUNNING"), (60, "RUNNING")
    )
    assert (notebook.life, cancelled) == (Starting("7", 0, "c1"), [])
    assert GpudeskSpawner().start_timeout > 52 * WEEK


def test_a_state_never_seen_before_ends_nothing(monkeypatch):
    notebook, cancelled = follow(monkeypatch, (1, "RUNNING"), (WEEK, "DAYDREAMING"), (3, "RUNNING"))
    assert (notebook.has_ended, cancelled) == (False, [])


def test_a_job_that_runs_but_never_answers_is_cancelled_with_its_log(monkeypatch):
    notebook, cancelled = follow(monkeypatch, (1, "RUNNING"), (301, "RUNNING"))
    assert (notebook.life.kind, notebook.life.log, cancelled) == ("failed-to-start", "the log", ["7"])


def test_saved_state_of_format_1_is_read_and_written_alike():
    saved = {
        "tag": {"hub": "salzburg", "kind": "notebook", "launch": "0123456789abcdef"},
        "uid": 1001,
        "profile": "rtx2080ti",
        "resources": {
            "partition": "rtx2080ti",
            "account": "a",
            "qos": "q",
            "gpu_model": "rtx2080ti",
            "gpus": 1,
            "cpus": 4,
            "memory_gb": 24,
            "minutes": 120,
            "share": False,
            "reservation": "",
            "consent": "",
        },
        "home_is_full": False,
        "image": None,
        "life": {
            "state": "running",
            "job_id": "7",
            "restarts": 1,
            "node": "c1",
            "enrolled": "ab",
            "port": 40000,
        },
    }
    launch, life = Notebook.read_saved("student1", saved)
    assert (launch, life) == (LAUNCH, Running("7", 1, "c1", "ab", 40000))
    assert Notebook(None, launch, life, None).save() == saved
