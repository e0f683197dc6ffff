"""A job's notebook under a clock that the test moves, for waits too long to sit through."""

import asyncio
from types import SimpleNamespace

from gpudesk.adapters.slurm.job_request import Resources
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.launcher_client import Inspection
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.adapters.slurm.tag import Tag
from gpudesk_spawner.backends.slurm.backend import SlurmBackend
from gpudesk_spawner.backends.slurm.notebook import SlurmNotebook
from gpudesk_spawner.backends.slurm.spawner import GpudeskSpawner
from gpudesk_spawner.launch.notebook import Launch
from gpudesk_spawner.launch.states import Queued, Starting
from support.idle_manager import idle_manager

TAG = Tag("salzburg", "notebook", "0123456789abcdef")
LAUNCH = Launch(
    TAG, "student1", 1001, "rtx2080ti", Resources("rtx2080ti", "a", "q", "rtx2080ti", 1, 4, 24, 120)
)
WEEK = 7 * 86400


def follow(*steps):
    """Each step is (seconds since the last, the job's state). Returns the notebook and what it cancelled."""
    manager, cancelled = idle_manager(), []

    async def inspect(*arguments):
        return Inspection([], [], "the log")

    async def cancel(user, job_id):
        cancelled.append(job_id)

    async def run():
        manager.launcher = SimpleNamespace(inspect=inspect, cancel=cancel)
        notebook = SlurmNotebook(SlurmBackend(manager), LAUNCH, Queued("7"), lambda *_: None)
        snapshot = manager.watcher.snapshot
        for seconds, state in steps:
            snapshot.asked_at = manager.clock.now = manager.clock.now + seconds
            snapshot.value = Snapshot([Job("7", 1001, state, node="c1", tag=TAG)], [], snapshot.asked_at)
            await notebook.check()
        return notebook

    return asyncio.run(run()), cancelled


def test_a_week_in_the_queue_ends_nothing_and_does_not_count_against_the_start():
    notebook, cancelled = follow((1, "PENDING"), (WEEK, "PENDING"), (3, "RUNNING"), (60, "RUNNING"))
    assert (notebook.state, cancelled) == (Starting("7", 0, "c1"), [])
    assert GpudeskSpawner().start_timeout > 52 * WEEK


def test_a_state_never_seen_before_ends_nothing():
    notebook, cancelled = follow((1, "RUNNING"), (WEEK, "DAYDREAMING"), (3, "RUNNING"))
    assert (notebook.has_ended, cancelled) == (False, [])


def test_a_job_that_runs_but_never_answers_is_cancelled_with_its_log():
    notebook, cancelled = follow((1, "RUNNING"), (301, "RUNNING"))
    assert (notebook.state.kind, notebook.state.log, cancelled) == ("failed-to-start", "the log", ["7"])
