"""An idle GPU is given back only if one would soon be had again, and a cell is told how long it will wait."""

import pytest

from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.nodes import read_node
from gpudesk.adapters.slurm.reservations import Reservation
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.policy.parking import Turns

NOW, DAY = 1_000_000, 86_400


def running(name, seconds=DAY, age=0):
    times = {"start": NOW - age, "end": NOW + seconds, "minutes": 60}
    return Job(name, 1, "RUNNING", "None", ("gpu",), **times, node="c1", gpus=1, gpu_model="a")


def waiting(name, reason="Resources", model="a"):
    return Job(name, 2, "PENDING", reason, ("gpu",), minutes=60, gpus=1, gpu_model=model)


def turns_of(own, others, **settings):
    jobs = [own, *others]
    used = sum(not job.is_waiting for job in jobs)
    snapshot = Snapshot(
        jobs, [read_node("c1", ["gpu"], "mixed", "gpu:a:2", f"gpu:a:{used}")], NOW, **settings
    )
    return Turns(snapshot, own, on_demand={"1", "2", "3", "10"}, shares=1)


def back_soon(others, **settings):
    return turns_of(running("1"), others, **settings).is_back_soon(600)


@pytest.mark.parametrize(
    ("others", "expected"),
    [
        pytest.param([running("7")], True, id="nobody waits"),
        pytest.param([running("7"), waiting("2"), waiting("3")], True, id="only on-demand jobs wait"),
        pytest.param([running("7"), waiting("8")], False, id="a batch job would take the last one"),
        pytest.param([running("2"), waiting("8")], True, id="another on-demand job has one"),
        pytest.param([running("2", age=3600), waiting("8")], False, id="the other is in a long cell"),
        pytest.param(
            [waiting("8", "QOSMaxJobsPerUserLimit")._replace(uid=1)], False, id="one's own run waits"
        ),
        pytest.param([running("7", seconds=60), waiting("8")], True, id="a job is about to end"),
        pytest.param([running("2"), waiting("8"), waiting("9")], False, id="batch jobs would take both"),
        pytest.param([running("7"), waiting("8", "JobHeldUser")], True, id="a held job takes nothing"),
        pytest.param([running("7"), waiting("8", model="b")], True, id="it waits for another model"),
    ],
)
def test_the_gpu_is_kept_only_behind_long_jobs(others, expected):
    assert back_soon(others) is expected


def test_it_is_kept_where_the_queue_is_hidden():
    assert not back_soon([], hidden={"jobs"})


@pytest.mark.parametrize(("starts_in", "expected"), [(1200, False), (1800, True)])
def test_it_is_kept_if_not_even_the_shortest_job_would_fit_before_a_reservation(starts_in, expected):
    reservation = Reservation(frozenset({"c1"}), NOW + starts_in, NOW + 2 * DAY)
    assert back_soon([], reservations=[reservation]) is expected


@pytest.mark.parametrize(
    ("others", "seconds"),
    [
        pytest.param([running("1"), running("2")], 60, id="two turns of two minutes"),
        pytest.param([running("1"), running("2"), waiting("3")], 120, id="one is ahead"),
        pytest.param([running("1", age=600), running("2", age=600)], 600, id="long cells"),
        pytest.param([running("1"), running("2"), waiting("8")], 240, id="a batch job will keep one"),
        pytest.param([running("1"), running("7"), waiting("8")], None, id="batch jobs will have both"),
    ],
)
def test_the_likely_wait_follows_how_fast_gpus_change_hands(others, seconds):
    assert turns_of(waiting("10"), others).likely_wait(idle_seconds=60) == pytest.approx(seconds)
