"""A job's samples become its report, and the report one piece of advice."""

import pytest

from gpudesk.core import job_reports
from gpudesk.policy.advice import advice_on
from gpudesk_notebook.status.gpus import Reading
from gpudesk_notebook.status.memory import Memory
from gpudesk_notebook.status.processes import Activity
from gpudesk_notebook.status.recorder import GIB, MOST_POINTS, Recorder

QUARTER = {"title": "A quarter", "per_gpu": 4, "cpus": 1, "memory_gb": 6}


def recorded(loads, gb=5, cpus=1.0, ram=2, limit=24, kills=0, idle_gpus=0, smaller=None, is_shared=False):
    """One sample each second, on a GPU of 11 GB and 4 CPUs."""
    recorder = Recorder("7", "run", "ab", None, smaller)
    recorder._at, recorder._facts = 0, recorder._facts._replace(cpus=4)
    for second, load in enumerate(loads, 1):
        gpus = [Reading("a", "", int(gb * GIB), 11 * GIB, load, {9: int(gb * GIB)} if gb else {}, is_shared)]
        gpus += [Reading("b", "", 2**28, 11 * GIB, 0, {}, False)] * idle_gpus
        activity = Activity(frozenset([9]), cpu_seconds=second * cpus)
        recorder.add(second, gpus, activity, Memory(int(ram * GIB), limit * GIB, kills))
    return recorder.report()._replace(seconds=len(loads))


def test_a_long_job_has_few_points_and_exact_means():
    report = recorded([0] * 15_000 + [80] * 5000, cpus=2.5)
    assert (report.mean_load, report.busy_share, report.mean_cpus) == (20, 0.25, 2.5)
    assert (report.peak_gpu_memory_gb, report.gpu_memory_gb, report.peak_memory_gb) == (5, 11, 2)
    assert MOST_POINTS / 2 <= len(report.points) <= MOST_POINTS
    assert [report.points[0].load, report.points[-1].load, report.points[-1].seconds] == [0, 80, 20_000]


def test_what_cannot_be_measured_is_not_zero():
    assert recorded([None] * 40).mean_load is None
    shared = recorded([90] * 40, is_shared=True)
    assert (shared.mean_load, shared.peak_gpu_memory_gb, advice_on(shared)) == (None, 5, "")


@pytest.mark.parametrize(
    ("load", "job", "advice"),
    [
        (90, {}, ""),
        (90, {"kills": 1}, "It ran out of RAM"),
        (90, {"ram": 23.5}, "Its RAM was nearly full"),
        (0, {"gb": 0}, "It never used its GPU"),
        (90, {"idle_gpus": 1}, "It used 1 of its 2 GPUs"),
        (30, {"cpus": 3.9}, "The GPU waited for data"),
        (30, {"cpus": 1}, ""),
        (10, {"gb": 1.5, "smaller": QUARTER}, "A quarter GPU would have done, and was free"),
        (10, {"gb": 1.5}, ""),
        (10, {"gb": 2.7, "smaller": QUARTER}, ""),
        (60, {"gb": 1.5, "smaller": QUARTER}, ""),
        (10, {"gb": 1.5, "ram": 10, "smaller": QUARTER}, ""),
        (90, {"limit": 96}, "It used 2.0 of its 96 GB of RAM"),
    ],
)
def test_advice_is_given_only_where_the_figures_support_it(load, job, advice):
    assert advice_on(recorded([load] * 60, **job)).partition(":")[0] == advice
    assert not advice_on(recorded([load] * 10, **job)) or "kills" in job


def test_reports_are_read_back_without_the_damaged_and_the_oldest(tmp_path, monkeypatch):
    monkeypatch.setattr(job_reports, "KEPT", 4)
    reports = [recorded([50] * 3, smaller=QUARTER)._replace(started_at=at) for at in (1, 9, 10)]
    for report in reports:
        job_reports.write(tmp_path, report)
    for name, text in {"11-ab-7.json": "{", "12-ab-7.json": "[]"}.items():
        (tmp_path / job_reports.FOLDER / name).write_text(text)
    job_reports.delete_oldest(tmp_path)
    assert list(job_reports.read(tmp_path, "ab")) == reports[:0:-1]
    assert list(job_reports.read(tmp_path, "")) == []
