"""The worker's rounds against a stand-in for Slurm and the provider. test_with_cloud.py has the real Slurm."""

import asyncio
import contextlib
import random
import shutil
import time

import pytest

from gpudesk.adapters.slurm import cloud as slurm
from gpudesk.app.site import load_site
from gpudesk.core.database import engines, events
from gpudesk.core.errors import NotAllowed, Unavailable
from gpudesk.features.cloud import actions, admission, duties, store
from gpudesk.features.cloud.budget import Rental, budget_status, month_start
from gpudesk.features.cloud.providers.base import ProviderError
from support.fake_cloud import MID_MONTH, World

OSAKA = load_site("osaka")
TICK = 20
# One a minute, so that the sums below can be followed.
PER_HOUR = 60


@pytest.fixture
def world(migrated_sqlite, tmp_path, monkeypatch):
    engine = engines.sqlite(shutil.copy(migrated_sqlite, tmp_path))
    with engine.begin() as connection:
        world = World(OSAKA, connection)
        monkeypatch.setattr(time, "time", lambda: world.now)
        monkeypatch.setattr(duties, "provider_for", lambda _: world)
        for name in ("demands", "set_partitions", "power_down"):
            monkeypatch.setattr(slurm, name, getattr(world, name))
        for name in ("end_requeue_delay", "move_up", "mark_down"):
            monkeypatch.setattr(slurm, name, world.ignore)
        yield world


def start_worker(world, budget, **settings):
    cloud = OSAKA.burst.partitions["cloud"].model_copy(update={"per_hour": PER_HOUR})
    waits = {"after_minutes": 0, "boot_minutes": 1, "idle_minutes": 1}
    changes = {"monthly_budget": budget, "partitions": {"cloud": cloud}} | waits | settings
    world.site = OSAKA.model_copy(update={"burst": OSAKA.burst.model_copy(update=changes)})
    world.bursting = duties.Bursting(world)
    return world.bursting


def run(world, worker, seconds):
    async def ticks():
        for _ in range(seconds // TICK):
            world.pass_time(TICK)
            with contextlib.suppress(Unavailable):
                await worker.round()
            await worker.instances.stop_overdue()
            await asyncio.gather(*worker.instances.calls.values())
            await worker.instances.find_strays()

    asyncio.run(ticks())


def budget_of(world):
    return store.budget_status(world.connection, world.site)


def reason(world, job_id):
    return store.candidates(world.connection)[job_id].reason


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(2, 8))]
)
def test_the_bill_stays_within_the_budget_whatever_fails(world, seed):
    chance = random.Random(seed)
    budget = chance.uniform(10, 40)
    worker = start_worker(world, budget)
    for _ in range(30):
        for _ in range(chance.randint(0, 2)):
            world.submit(chance.randint(1, 5), chance.choice([30, 100, 10_000]))
        world.slurm_is_down = chance.random() < (0.8 if world.slurm_is_down else 0.1)
        world.starts_fail, world.boots_hang = chance.random() < 0.15, chance.random() < 0.15
        if chance.random() < 0.2:
            worker = start_worker(world, budget)
        run(world, worker, 60)
        assert world.bill <= budget_of(world).spent + 1e-6
        assert budget_of(world).left >= -1e-6
    world.slurm_is_down = True
    run(world, worker, 600)
    assert not world.instances
    assert 0 < world.bill <= budget


def test_a_job_needs_room_for_its_whole_time_limit_and_gives_back_what_it_did_not_use(world):
    # Boot 1, limit 10, idle 1, and two and a half minutes for Slurm and the provider to react.
    worker = start_worker(world, 14.5 + 5)
    first, second = world.submit(10, 60), world.submit(10, 60)
    run(world, worker, 60)
    assert world.jobs[first].state == "RUNNING"
    assert (world.jobs[second].partitions, reason(world, second)) == (("v100",), admission.NO_MONEY)
    run(world, worker, 400)
    assert not world.jobs and not world.instances
    assert budget_of(world).promised == 0


def test_a_job_goes_once_it_has_waited_and_not_while_the_cloud_is_paused(world):
    worker = start_worker(world, 100, after_minutes=2)
    job_id = world.submit(5, 300)
    run(world, worker, 100)
    assert reason(world, job_id) == "It may go to the cloud once it has waited for 2 min."
    store.choose(world.connection, "pause")
    run(world, worker, 100)
    assert (reason(world, job_id), world.instances) == (admission.PAUSED, {})
    store.choose(world.connection, "wait")
    run(world, worker, 60)
    assert world.jobs[job_id].state == "RUNNING"


def test_an_owner_who_takes_their_consent_back_keeps_the_job_on_the_premises(world):
    worker = start_worker(world, 100)
    job_id = world.submit(5, 300)
    run(world, worker, TICK)
    assert world.jobs[job_id].partitions == ("v100", "cloud")
    world.jobs[job_id] = world.jobs[job_id]._replace(consent="")
    asyncio.run(worker.round())
    assert (world.jobs[job_id].partitions, budget_of(world).promised) == (("v100",), 0)


def test_an_extension_is_cut_to_what_the_budget_covers(world):
    worker = start_worker(world, 30)
    job_id = world.submit(10, 10_000)
    run(world, worker, 80)

    async def extend():
        async with actions.paid_extension(world, world.jobs[job_id], 60) as minutes:
            job = world.jobs[job_id]
            world.jobs[job_id] = job._replace(end=job.end + minutes * 60)
            return minutes

    assert asyncio.run(extend()) == 16
    with pytest.raises(NotAllowed, match="budget has no room"):
        asyncio.run(extend())
    assert 0 <= budget_of(world).left < 1


def test_an_instance_that_cannot_be_stopped_is_reported_charged_and_tried_again(world, monkeypatch):
    async def refuse(_):
        raise ProviderError("Access denied")

    worker = start_worker(world, 100)
    world.submit(1, 20)
    with monkeypatch.context() as broken:
        broken.setattr(world, "stop", refuse)
        run(world, worker, 600)
        (message,) = events.inbox(world.connection, "admin1")
        assert "cannot be stopped" in message.text and "Access denied" in message.text
        assert budget_of(world).spent == pytest.approx(world.bill)
    run(world, worker, TICK)
    assert not world.instances


def test_an_instance_that_is_no_node_of_the_site_is_reported_and_left_alone(world):
    worker = start_worker(world, 100)
    world.instances["web-server"] = world.now
    asyncio.run(worker.instances.find_strays())
    asyncio.run(worker.instances.stop_overdue())
    (message,) = events.inbox(world.connection, "admin1")
    assert "web-server" in message.text and "web-server" in world.instances


def test_a_new_month_counts_only_its_own_part_of_a_rental():
    first = month_start(MID_MONTH, OSAKA.zone)
    assert time.strftime("%d %H:%M", time.gmtime(first)) == "30 15:00", "midnight in Osaka"
    ended = Rental(1, "cloud1", 2.0, first - 7200, first + 9000, first + 3600)
    running = Rental(2, "cloud2", 2.0, first - 3600, first + 5 * 3600)
    assert budget_status(100, [ended, running], 1.5, first, first + 7200) == (100, 2 + 4, 6 + 1.5)
