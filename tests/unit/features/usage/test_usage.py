"""Counting, on histories that a stand-in for sacct tells. tests/cluster has the real one."""

import asyncio
import csv
import time
from datetime import date, datetime, timedelta

import pytest
import sqlalchemy as sa

from gpudesk.adapters.slurm import command
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.node_details import ClusterDetails, read_node_details
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.app.site import load_site
from gpudesk.core.database import outside_use
from gpudesk.core.errors import Refusal
from gpudesk.core.periods import Period, read_period, start_of
from gpudesk.core.settings.site import Usage
from gpudesk.features.cluster.overview import nodes_now
from gpudesk.features.usage import store as usage
from gpudesk.features.usage.live_report import live_report
from gpudesk.features.usage.report import EVERYONE, Scope, usage_csv
from gpudesk.features.usage.rollup import roll_up
from gpudesk.features.usage.stored_report import stored_report
from gpudesk.features.usage.tables import SAMPLES, USAGE_DAYS, USAGE_MONTHS
from gpudesk_portal.readings import Reading, Readings
from support.usage import Accounting, Row, gpus, working_day

SITE = load_site("salzburg")


def at(moment):
    return int(datetime.fromisoformat(f"2026-{moment}").replace(tzinfo=SITE.zone).timestamp())


def period(first, last=None):
    return Period(*(date.fromisoformat(f"2026-{day}") for day in (first, last or first)))


def hours_by(figures, kind):
    return {row["name"]: row["gpu_hours"] for row in figures["by"][kind] if row["gpu_hours"]}


class UsageRecords:
    def __init__(self, engine):
        self.engine, self.slurm, self.site, self.now = engine, Accounting(at("03-27")), SITE, 0

    def read(self, now, *rows, again_from=None):
        self.now, self.slurm.days_read = at(now), 0
        self.slurm.rows += rows
        asyncio.run(roll_up(self.site, command.Slurm(), self.engine, again_from))

    def report(self, first, last=None, scope=EVERYONE):
        with self.engine.connect() as connection:
            return stored_report(connection, self.site, period(first, last), scope)


@pytest.fixture
def books(engine, monkeypatch):
    books = UsageRecords(engine)
    monkeypatch.setattr(command, "run", books.slurm.run)
    monkeypatch.setattr(time, "time", lambda: books.now)
    return books


def test_only_the_part_of_a_job_within_the_period_counts_also_when_the_clocks_change(books):
    books.read("03-31 12:00", Row(at("03-28 22:00"), at("03-30 01:30"), gpus(2)))
    assert hours_by(books.report("03-28", "03-30"), "time") == {
        "2026-03-28": 4,
        "2026-03-29": 46,
        "2026-03-30": 3,
    }
    sunday = books.report("03-29")
    assert (sunday["jobs"], sunday["capacity_gpu_hours"], sunday["capacity_used"]) == (0, 11 * 23, 0.1818)
    assert sunday["week_by_hour"][6] == [2, 2, 0, *[2] * 21]
    assert books.report("03-30")["week_by_hour"][0][:3] == [2, 1, 0]


def test_each_kind_of_job_counts_what_it_held(books):
    start, end = at("03-27 10:00"), at("03-27 12:00")
    books.read(
        "03-27 15:00",
        Row(start, end, gpus(3, kind="shard"), "shares", "gpudesk.course.ml"),
        Row(start, "Unknown", user="running", account="gpudesk.project.eyes"),
        Row(start, end, user="suspended", suspended="00:30:00"),
        Row(start, end, "gres/gpu:a6000=1,gres/gpu:rtx2080ti=2,gres/gpu=4", "mixed", "physics"),
        Row(start, end, "cpu=4,gres/gpumem=0", "no-gpu", name="a\nname|with=gres/gpu=9"),
        Row("None", end, "", "never-started"),
    )
    figures = books.report("03-27")
    assert hours_by(figures, "user") == {"mixed": 8, "running": 5, "shares": 1.5, "suspended": 1.5}
    assert hours_by(figures, "gpu") == {"rtx2080ti": 12, "a6000": 2, "(no model named)": 2}
    assert hours_by(figures, "group") == {"physics": 8, "(projects)": 5, "(courses)": 1.5, "students": 1.5}
    assert (hours_by(figures, "course"), hours_by(figures, "project")) == ({"ml": 1.5}, {"eyes": 5})
    assert (figures["jobs"], figures["capacity_gpu_hours"]) == (4, 11 * 15)
    assert books.report("03-27", scope=Scope(course="ml"))["gpu_hours"] == 1.5
    assert books.report("03-27", scope=Scope(user="running"))["gpu_hours"] == 5


def test_waits_busy_hours_and_hours_won_back(books):
    start, end = at("03-27 23:00"), at("03-28 01:00")
    with books.engine.begin() as connection:
        for busy in (0, 15):
            usage.add_samples(
                connection, date(2026, 3, 27), {("student1", "1"): (30, busy), ("other", "2"): (9, 9)}
            )
    books.read(
        "03-28 12:00",
        Row(start, end, gpus(2), waited=12_345, exit_code=90, name="gpudesk-notebook"),
        Row(start, end, id=2, waited=1_234, exit_code=91),
        *(Row(start, start, id=3, waited=wait) for wait in range(18)),
    )
    figures = books.report("03-27", "03-28")
    assert (figures["jobs"], figures["wait_median_seconds"], figures["wait_p95_seconds"]) == (20, 9, 1200)
    assert (figures["gpu_hours"], figures["measured_gpu_hours"], figures["busy_gpu_hours"]) == (6, 2, 0.5)
    assert [row["won_back_gpu_hours"] for row in figures["by"]["time"]] == [0, 12]


def test_settled_days_are_not_read_again_but_late_records_still_count(books):
    assert "has not yet read" in books.report("03-27")["notice"]
    books.read("03-30 12:00", Row(at("03-30 11:00"), "Unknown"))
    books.read("03-30 13:00")
    assert (books.slurm.days_read, books.report("03-30")["gpu_hours"]) == (1, 2)

    books.slurm.is_down = True
    books.read("04-02 12:00")
    assert "slurmdbd, is not answering" in (notice := books.report("03-30")["notice"]) and "13:00" in notice
    books.slurm.is_down = False
    books.read("04-02 12:05")
    books.slurm.rows = [Row(at("03-30 11:00"), at("03-30 14:00"))]
    books.read("04-02 14:00")
    figures = books.report("03-27", "04-02")
    assert (figures["gpu_hours"], figures["notice"]) == (3, None)

    books.slurm.rows = []
    books.read("04-02 14:05")
    assert books.report("03-27", "04-02")["gpu_hours"] == 3
    books.read("04-02 14:10", again_from=date(2026, 3, 30))
    assert books.report("03-27", "04-02")["gpu_hours"] == 0


def test_a_long_period_comes_from_months_and_agrees_with_its_jobs(books):
    people = [("a", "gpudesk-students"), ("b", "gpudesk-students")]
    days = period("03-27", "07-04").days()
    rows = [row for day in days for row in working_day(start_of(day, SITE.zone), 2, people, SITE.zone)]
    books.read("07-06 12:00", *rows)
    straight = asyncio.run(live_report(SITE, command.Slurm(), period("03-29", "07-03"), EVERYONE))
    with books.engine.begin() as connection:
        connection.execute(USAGE_DAYS.delete().where(USAGE_DAYS.c.day.between(*period("04-01", "06-30"))))
    figures = books.report("03-29", "07-03")
    held = sum(max(0, min(row.end, at("07-04")) - max(row.start, at("03-29"))) for row in rows) / 3600
    assert figures["gpu_hours"] == pytest.approx(held, abs=0.001)
    assert sum(map(sum, figures["week_by_hour"])) == pytest.approx(held, abs=0.01)
    assert list(hours_by(figures, "time")) == ["2026-03", "2026-04", "2026-05", "2026-06", "2026-07"]
    assert figures["by"] == straight["by"]


def test_names_are_forgotten_in_time_and_their_hours_stay(books):
    books.site = SITE.model_copy(update={"usage": Usage(keep_personal_days=4)})
    with books.engine.begin() as connection:
        usage.add_samples(connection, date(2026, 3, 31), {("student1", "1"): (1, 1)})
    books.read("04-02 12:00", Row(at("03-29"), at("04-01")))
    assert hours_by(books.report("01-01", "04-30"), "user") == {"student1": 48, "(no longer recorded)": 23}
    books.slurm.is_down = True
    books.read("04-04 12:00")
    figures = books.report("01-01", "04-30")
    assert (hours_by(figures, "group"), figures["busy_gpu_hours"]) == ({"students": 71}, 24)
    with books.engine.connect() as connection:
        names = [set(connection.scalars(sa.select(t.c.user))) for t in (USAGE_DAYS, USAGE_MONTHS, SAMPLES)]
    assert names == [{""}, {""}, set()]


def test_use_outside_slurm_counts_beside_it_and_leaves_slurms_figures_alone(books):
    books.read("03-28 12:00", Row(at("03-27 10:00"), at("03-27 12:00")))
    before = books.report("03-27", "03-28")
    loan = outside_use.Use("pool", "1", "faculty1", "t4", 2, at("03-27 23:00"), at("03-30"), waited=60)
    pod = outside_use.Use("pods", "1", "student1", "t4", 1, at("03-28"), at("03-29"), "gpudesk.course.ml")
    with books.engine.begin() as connection:
        for use in (loan, loan, pod):
            outside_use.record(connection, use)
        for end in ("03-28 03:00", "03-28 05:00"):
            outside_use.close(connection, "pods", "1", at(end))
    figures = books.report("03-27", "03-28")
    assert hours_by(figures, "source") == {"pool": 26, "pods": 3, "slurm": before["gpu_hours"]}
    assert hours_by(figures, "user") == {"faculty1": 26, "student1": 5}
    assert hours_by(figures, "time") == {"2026-03-27": 4, "2026-03-28": 27}
    assert (figures["jobs"], figures["capacity_used"]) == (3, before["capacity_used"])
    assert before["by"]["source"] == []
    assert books.report("03-28", scope=Scope(course="ml"))["gpu_hours"] == 3
    assert books.report("03-27", scope=Scope(user="faculty1"))["gpu_hours"] == 2


def test_use_outside_slurm_loses_its_name_day_by_day(books):
    books.site = SITE.model_copy(update={"usage": Usage(keep_personal_days=2)})
    with books.engine.begin() as connection:
        outside_use.record(connection, outside_use.Use("pool", "1", "a", "t4", 1, at("04-01"), at("04-03")))
    books.read("04-03 12:00")
    assert hours_by(books.report("04-01", "04-03"), "user") == {"a": 24, "(no longer recorded)": 24}
    assert books.report("04-01", "04-03", Scope(user="a"))["gpu_hours"] == 24
    books.read("04-04 12:00")
    with books.engine.connect() as connection:
        assert [use.user for use in outside_use.between(connection, 0, books.now)] == [""]
    assert books.report("04-01", "04-04")["gpu_hours"] == 48


def test_an_accounting_without_gpus_or_a_stopped_worker_is_named(books):
    books.slurm.size = "cpu=168,node=2"
    books.read("03-27 12:00")
    assert "AccountingStorageTRES" in books.report("03-27")["notice"]
    books.now += 3600
    assert "is not running" in books.report("03-27")["notice"]


def test_no_name_in_the_export_becomes_a_formula(books):
    books.read("03-27 12:00", Row(at("03-27 01:00"), at("03-27 02:00"), user="=cmd()", account='@a,"b;+1'))
    rows = [row[:3] for row in csv.reader(usage_csv(books.report("03-27")).splitlines())]
    assert rows[2:4] == [["user", "'=cmd()", "1.0"], ["group", "'@a,\"b;+1", "1.0"]]


def test_a_period_is_read_or_refused():
    today = date(2026, 3, 31)
    assert read_period(None, "2199-01-01", today) == (today - timedelta(days=29), today)
    for first, last in [
        ("31.3.2026", ""),
        ("2026-02-30", ""),
        ("0001-01-01", ""),
        ("2026-03-02", "2026-03-01"),
    ]:
        with pytest.raises(Refusal, match=r"Write it like|Begin it by"):
            read_period(first, last, today)


def test_every_gpu_has_one_seat_also_for_jobs_on_several_nodes_and_hidden_ones():
    nodes = read_node_details(
        "a|mixed|gpu:t4:4,shard:t4:8|gpu:t4:2(IDX:0-1),shard:t4:1(0/2,0/2,1/2,0/2)|2/6/0/8|1|9|none\n"
        "b|mixed+drain|gpu:t4:3|gpu:t4:2(IDX:0-1)|2/0/6/8|1|9|fan | broken\nsince Monday\n"
    )
    jobs = [
        Job("1", 0, "RUNNING", node="a", gpus=2),
        Job("2", 0, "RUNNING", node="a", shards=1, gpu_model="t4"),
    ]
    a, b = nodes_now(ClusterDetails(nodes, {"1": ["a", "b"]}, []), Snapshot(jobs, [], 0))
    seats = [[(seat.state, *(job.id for job in seat.jobs)) for seat in view.seats] for view in (a, b)]
    assert seats == [
        [("held", "1"), ("held",), ("shared", "2"), ("free",)],
        [("held", "1"), ("held",), ("out of service",)],
    ]
    assert (a.state, b.state, b.details.reason) == ("in use", "draining", "fan | broken")


def test_a_shared_gpu_is_busy_once_and_samples_are_handed_over_once():
    readings = Readings()
    for user, uuid, load in [("a", "x", 50), ("b", "x", 60), ("c", "y", 0), ("c", "y", 0), ("d", "z", None)]:
        gpu = {"uuid": uuid, "used_gb": 1, "load": load}
        readings.note(
            user, "1", Reading(gpus=[gpu], samples=3 * (user == "c"), busy_samples=int(user == "c"))
        )
    assert readings.busy_gpus() == 1
    assert (readings.take_samples(), readings.take_samples()) == ({("c", "1"): (6, 2)}, {})
