"""The manager and its Slurm back end, one step at a time."""

import asyncio
from types import SimpleNamespace

from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.core.periodic import Pause
from gpudesk_spawner.backends.slurm.backend import SlurmBackend
from gpudesk_spawner.backends.slurm.notebook import SlurmNotebook
from gpudesk_spawner.launch import endings
from gpudesk_spawner.launch.notebook import Launch, new_tag
from gpudesk_spawner.launch.states import Queued, Starting
from support.idle_manager import idle_manager


def queued_notebook(backend):
    manager = backend.manager
    launch = Launch(new_tag(manager.site.id), "ada", 5000)
    notebook = SlurmNotebook(backend, launch, Queued("7"), lambda changed, _: manager.track(changed))
    manager.track(notebook)
    return notebook


async def test_slurm_is_asked_more_often_while_a_job_starts_and_once_more_after_the_last_has_ended():
    manager, asked = idle_manager(), []

    async def recent(*arguments, **options):
        asked.append(manager.clock.now)

    manager.watcher.snapshot.recent = recent
    poll = (backend := SlurmBackend(manager)).duties()[0]

    async def pause_after(seconds):
        manager.clock.now += seconds
        return await poll.step()

    assert (await pause_after(0), poll.wake.is_set()) == (Pause(15), False)
    notebook = queued_notebook(backend)
    assert (poll.wake.is_set(), await pause_after(1), len(asked)) == (True, Pause(3), 1)
    notebook.move_to(Starting("7", 0, "c1"))
    assert (await pause_after(0), len(asked)) == (Pause(1), 2)
    notebook.move_to(endings.SHUT_DOWN)
    assert (await pause_after(1), await pause_after(3), len(asked)) == (Pause(3), Pause(15), 3)


async def test_an_abandoned_job_is_cancelled_at_once_and_another_orphan_after_its_grace():
    manager, cancelled = idle_manager(), asyncio.Queue()
    manager.launcher = SimpleNamespace(cancel=lambda owner, job_id: cancelled.put((owner, job_id)))
    manager.adapters.accounts.by_uid = lambda uid: SimpleNamespace(pw_name=f"user{uid}")
    backend, abandoned = SlurmBackend(manager), new_tag("smart")
    backend.orphans.abandon(abandoned)
    jobs = [
        Job("7", 5000, "PENDING", tag=queued_notebook(backend).launch.tag),
        Job("8", 5001, "PENDING", tag=new_tag("another-hub")),
        Job("9", 5002, "PENDING", tag=new_tag("smart")),
        Job("10", 5003, "PENDING", tag=abandoned),
    ]

    async def search_after(seconds):
        manager.clock.now += seconds
        manager.watcher.snapshot.value = Snapshot(jobs, [], manager.clock.now)
        await backend.orphans.cancel_due()

    await search_after(0)
    await search_after(1)
    assert await cancelled.get() == ("user5003", "10")
    jobs.pop()
    await search_after(30)
    assert await cancelled.get() == ("user5002", "9")
    await manager.close()
    assert cancelled.empty()


async def test_closing_ends_the_tasks_and_leaves_the_notebooks():
    manager = idle_manager()
    notebook = queued_notebook(SlurmBackend(manager))
    waiting = manager.tasks.start(asyncio.Event().wait())
    await manager.close()
    await manager.close()
    assert (waiting.cancelled(), notebook.state) == (True, Queued("7"))
