import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.nodes import read_node
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.features.cloud.training.observation import observe
from gpudesk.features.cloud.training.pareto_fronts import hypervolume, non_dominated
from gpudesk.features.cloud.training.simulator import Cloud, simulate, simulate_together
from gpudesk.features.cloud.training.workload import TracedJob, Workload

CLOUD = Cloud(price_per_gpu_hour=3600, boot_seconds=10, idle_seconds=5)
DAY = 86_400


def workload(gpus, *jobs):
    return Workload(gpus, [TracedJob(*job) for job in jobs])


def replay(jobs, patience=math.inf):
    return simulate(jobs, CLOUD, lambda *_: patience)


def observations(jobs):
    seen = {}

    def stay(number, observation):
        seen[number] = observation
        return math.inf

    simulate(jobs, CLOUD, stay)
    return seen


@pytest.mark.parametrize(
    ("patience", "wait", "cost"),
    [(math.inf, 80, 0), (0, 10, 2 * (10 + 50 + 5)), (30, 40, 130), (80, 80, 0)],
)
def test_a_job_goes_when_its_patience_ends_and_pays_for_boot_and_idling(patience, wait, cost):
    assert replay(workload(2, (0, 100, 1), (20, 50, 2)), patience) == ([0, wait], [0, cost])


@pytest.mark.parametrize(
    ("first_limit", "third_limit", "waits"),
    [(200, 150, [0, 99, 0]), (200, 250, [0, 99, 108]), (2 * DAY, 3 * DAY, [0, 99, 0])],
    ids=["ends in time", "would delay the first in line", "beyond the backfill window"],
)
def test_backfill_goes_by_time_limits(first_limit, third_limit, waits):
    jobs = workload(4, (0, 100, 3, first_limit), (1, 10, 4, 60), (2, 10, 1, third_limit))
    assert replay(jobs).waits == waits


def test_the_jobs_behind_one_that_leaves_move_up():
    jobs = workload(4, (0, 100, 3, 100), (1, 10, 4, 60), (2, 10, 1, 500))
    assert replay(jobs, 20).waits == [0, 30, 19]


def test_a_later_part_starts_on_a_busy_cluster():
    later = workload(2, (0, 5, 2), (10, 100, 2), (50, 10, 1)).part(2, 3)
    assert replay(later).waits == [60]


def test_a_policy_cannot_tell_a_short_job_from_a_long_one():
    short, long = (workload(1, (0, seconds, 1), (1, seconds, 1), (2, seconds, 1)) for seconds in (10, DAY))
    assert len(observations(short)) == 2
    assert observations(short) == observations(long)


def test_a_snapshot_gives_the_situation_that_the_simulator_gives():
    simulated = observations(workload(8, (0, 99, 7), (1, 9, 8), (2, 9, 2), (3, 9, 4, 600)))[3]
    waiting = {"state": "PENDING", "reason": "Priority", "partitions": ("gpu",)}
    jobs = [
        Job("1", 1, "RUNNING", partitions=("gpu",), node="a", gpus=7),
        Job("2", 1, **waiting, gpus=8),
        Job("3", 1, **waiting, gpus=2),
        Job("4", 1, **waiting | {"reason": "JobHeldUser"}, gpus=1),
        Job("5", 1, **waiting | {"partitions": ("other",)}, gpus=1),
        Job("6", 1, **waiting, gpus=4, minutes=10),
        Job("7", 1, **waiting, gpus=1),
    ]
    nodes = [
        read_node("a", ["gpu"], "mixed", "gpu:t4:8", "gpu:t4:7"),
        read_node("b", ["gpu"], "down", "gpu:t4:8", "gpu:t4:0"),
        read_node("c", ["other"], "idle", "gpu:t4:8", "gpu:t4:0"),
    ]
    snapshot = Snapshot(jobs, nodes, 3)
    assert observe(snapshot, jobs[5]) == simulated
    assert observe(snapshot, jobs[0]) is observe(snapshot, jobs[3]) is None


JOBS = st.tuples(
    st.integers(0, 99), st.integers(1, 50), st.integers(1, 4), st.sampled_from([50, 90, math.inf])
)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(JOBS, min_size=1, max_size=25), st.sampled_from([0, 15, math.inf]))
def test_every_job_runs_and_no_gpu_is_given_out_twice(jobs, patience):
    jobs = workload(4, *sorted(jobs))
    outcome = replay(jobs, patience)
    local = [
        (job.submit + wait, job) for job, wait, cost in zip(jobs.jobs, *outcome, strict=True) if not cost
    ]
    for moment, _ in local:
        assert sum(job.gpus for start, job in local if start <= moment < start + job.duration) <= 4
    assert all(0 <= wait <= patience + CLOUD.boot_seconds for wait in outcome.waits)
    together = simulate_together([jobs, jobs], CLOUD, lambda runs, _: [(patience, 0)[run] for run in runs])
    assert together == [outcome, replay(jobs, 0)]


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 12))))
def test_hypervolume_is_the_share_of_dominated_cells(points):
    cells = sum(any(c <= x and w <= y for c, w in points) for x in range(10) for y in range(8))
    front = [points[index] for index in non_dominated(points)]
    assert hypervolume(points, (10, 8)) == hypervolume(front, (10, 8)) == cells / 80
    assert not any(a != b and a[0] <= b[0] and a[1] <= b[1] for a in points for b in front)
