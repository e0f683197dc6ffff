"""An idle GPU is given back only if one would soon be had again."""

import pytest

from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.nodes import read_node
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.policy.parking import is_back_soon

NOW, DAY = 1_000_000, 86_400


def running(name, seconds=DAY, model="a"):
    return Job(name, 1, "RUNNING", "None", ("gpu",), end=NOW + seconds, node="c1", gpus=1, gpu_model=model)


def waiting(name, reason="Resources", model="a"):
    return Job(name, 2, "PENDING", reason, ("gpu",), minutes=60, gpus=1, gpu_model=model)


def back_soon(others, hidden=frozenset()):
    jobs = [own := running("1"), *others]
    used = sum(not job.is_waiting for job in jobs)
    snapshot = Snapshot(
        jobs, [read_node("c1", ["gpu"], "mixed", "gpu:a:2", f"gpu:a:{used}")], NOW, hidden=hidden
    )
    return is_back_soon(snapshot, own, on_demand={"1", "2", "3"}, seconds=600, shares=1)


@pytest.mark.parametrize(
    ("others", "expected"),
    [
        pytest.param([running("7")], True, id="nobody waits"),
        pytest.param([running("7"), waiting("2"), waiting("3")], True, id="only on-demand jobs wait"),
        pytest.param([running("7"), waiting("8")], False, id="a batch job would take the last one"),
        pytest.param([running("2"), waiting("8")], True, id="another on-demand job has one"),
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
