"""The pages Cluster, Usage and Own or rent, and their commands."""

import json
import re
import time
from contextlib import contextmanager
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from gpudesk.core.periods import day_of, start_of
from gpudesk.features.usage.costs import DAYS_FOR_A_VERDICT
from gpudesk.features.usage.report import hours_in_words
from support.browser import look
from support.courses import DONE, Course
from support.hub import Hub
from support.usage import Row, working_day
from support.waiting import until

PAGES = "/services/gpudesk/"
DAYS = 21
MADE_UP = 50_000_000


@pytest.fixture(scope="module")
def course(trial, site):
    course = Course(Hub(trial))
    course.until_applied()
    until(lambda: "instructor1" in trial.run("sacctmgr", "-nP", "show", "assoc", f"account={course.account}"))
    yield course
    course.end()


def sql(trial, statements):
    return trial.run("mariadb", "--skip-column-names", "slurm_acct_db", stdin=statements)


def usage(trial, *options, **settings):
    return json.loads(trial.run("gpudesk", "usage", "--json", *options, **settings))


def hours_by(figures, kind):
    return {row["name"]: row["gpu_hours"] for row in figures["by"][kind] if row["gpu_hours"]}


@contextmanager
def past_jobs(trial, course):
    """Three weeks of finished jobs in slurmdbd's own tables. They end before the trial's first real job."""
    zone = trial.site.zone
    born = int(sql(trial, "SELECT MIN(time_start) FROM trial_event_table WHERE node_name = ''"))
    days = [day_of(born, zone) - timedelta(days=back) for back in range(DAYS + 1, 1, -1)]
    since = start_of(days[0], zone)
    tres = dict(line.split("\t") for line in sql(trial, TRES_IDS).splitlines())
    people = [(f"student{n}", "gpudesk-students") for n in range(1, 7)] + [
        ("instructor1", course.account)
    ] * 2
    people += [(f"faculty{n}", "gpudesk-faculty") for n in (1, 2)]
    uids = {user: trial.run("id", "-u", user) for user in dict(people)}
    rows = [row for day in days for row in working_day(start_of(day, zone), 16, people, zone)]
    rows += [
        Row(
            start_of(day, zone) - 2000,
            start_of(day, zone) + 3000,
            id=n,
            exit_code=91,
            name="gpudesk-notebook",
        )
        for n, day in enumerate(days[1:], 9000)
    ]
    values = ",".join(
        f"({MADE_UP + row.id}, (SELECT id_assoc FROM trial_assoc_table WHERE user = '{row.user}'"
        f" AND acct = '{row.account}'), '{row.account}', {uids[row.user]}, '{row.name}', {row.exit_code << 8},"
        f" {row.minutes}, {row.start - row.waited}, {row.start - row.waited}, {row.start}, {row.end}, '1=4,4=1,"
        + ",".join(f"{tres[name]}={count}" for name, count in re.findall(r"gres/([^=]+)=(\d+)", row.tres))
        + "', 3, 1, 'c1', 'rtx2080ti')"
        for row in rows
    )
    sql(trial, ADD_PAST.format(values=values, since=since, born=born))
    try:
        yield days, rows
    finally:
        sql(trial, REMOVE_PAST.format(since=since, born=born))
        usage(trial, "--reread", f"--from={days[0]}")


SIZES = ["sacctmgr", "-nP", "show", "events", "Event=Cluster", "format=TRES"]
TRES_IDS = "SELECT name, id FROM tres_table WHERE type = 'gres'"
ADD_PAST = """
SET sql_mode = '';
INSERT INTO trial_job_table (id_job, id_assoc, account, id_user, job_name, exit_code, timelimit, time_submit,
    time_eligible, time_start, time_end, tres_alloc, state, nodes_alloc, nodelist, `partition`) VALUES {values};
UPDATE trial_event_table SET time_start = {since} WHERE node_name = '' AND time_start = {born};
"""
REMOVE_PAST = f"""
DELETE FROM trial_job_table WHERE id_job >= {MADE_UP};
DELETE FROM trial_assoc_usage_hour_table WHERE time_start < {{born}} - 86400;
DELETE FROM trial_assoc_usage_day_table WHERE time_start < {{born}} - 86400;
UPDATE trial_event_table SET time_start = {{born}} WHERE node_name = '' AND time_start = {{since}};
"""


def sreport(trial, first, last):
    """GPU hours by user, with a share as a quarter."""
    start, end = (start_of(day, trial.site.zone) for day in (first, last + timedelta(days=1)))
    output = trial.run(
        *("sreport", "--noheader", "--parsable2", "--tres=gres/gpu,gres/shard", "-t", "seconds", "cluster"),
        *("UserUtilizationByAccount", f"start=uts{start}", f"end=uts{end}", "format=Login,TresName,Used"),
    )
    found = {}
    for user, kind, seconds in (line.split("|") for line in output.splitlines()):
        found[user] = found.get(user, 0) + int(seconds) / 3600 / (4 if kind == "gres/shard" else 1)
    return {user: hours for user, hours in found.items() if hours}


@pytest.mark.long
def test_past_jobs_add_up_as_in_sreport_and_each_person_sees_their_part(trial, hub, visit, course):
    with past_jobs(trial, course) as (days, rows):
        # Both edges of this period cut through jobs.
        first, last = days[7], days[11]
        edges = [start_of(day, trial.site.zone) for day in (first, last + timedelta(days=1))]
        period, query = [f"--from={first}", f"--to={last}"], f"from={first}&to={last}"
        trial.run("sacctmgr", "--immediate", "roll", f"uts{edges[0] - 86400}", f"uts{edges[1] + 86400}")
        usage(trial, "--reread", f"--from={days[0]}")

        figures = usage(trial, *period)
        theirs = until(lambda: sreport(trial, first, last))
        assert hours_by(figures, "user") == pytest.approx(theirs, abs=0.001)
        assert figures["gpu_hours"] == pytest.approx(sum(theirs.values()), abs=0.001)
        size = re.search(r"gres/gpu=(\d+)", trial.run(*SIZES, f"Start={first}", f"End={last}"))[1]
        assert figures["capacity_gpu_hours"] == int(size) * (edges[1] - edges[0]) / 3600
        assert figures["jobs"] == sum(edges[0] <= row.start < edges[1] for row in rows)
        assert figures["won_back_gpu_hours"] > 0

        def seen_by(user, of=""):
            return hub.page(user, f"usage?{query}&of={of}&format=json")

        assert seen_by("admin1").json()["by"] == figures["by"]
        own = {"student1": hours_by(figures, "user")["student1"]}
        assert hours_by(seen_by("student1").json(), "user") == own
        assert hours_by(usage(trial, *period, user="student1"), "user") == own
        of_course = f"course:{course.name}"
        assert (
            seen_by("instructor1", of_course).json()["gpu_hours"] == hours_by(figures, "course")[course.name]
        )
        for user, of in [("student1", "all"), ("student1", "user:student2"), ("instructor2", of_course)]:
            assert seen_by(user, of).status_code == 403
        assert hub.page("instructor1", "cost").status_code == 403
        assert "only your own" in trial.attempt("gpudesk", "usage", "--user=student2", user="student1").stderr
        sheet = hub.page("admin1", f"usage?{query}&format=csv").content.decode("utf-8-sig")
        assert sheet.splitlines() == trial.run("gpudesk", "usage", "--csv", *period).splitlines()
        assert re.search(
            rf"student1 +{hours_in_words(own['student1'])} ", trial.run("gpudesk", "usage", *period)
        )

        admin = visit("admin1")
        admin.open(f"{PAGES}usage?from={days[0]}&to={days[-1]}")
        expect(admin.page.locator('[data-figure="held"]')).to_contain_text(f"{len(rows)} jobs started")
        look(admin, "usage")
        admin.go_to("Own or rent")
        expect(admin.page.locator('[data-figure="use"]')).to_contain_text("measured")
        # A trial that has been kept for a week has enough days, with the made-up ones.
        measured = json.loads(trial.run("gpudesk", "cost", "--json"))
        assert measured["measured_days"] > DAYS
        expect(admin.page.locator("#caveat")).to_have_text(measured["caveat"])
        verdict = admin.page.locator('[data-figure="google"] strong').inner_text()
        assert (verdict == "too early to say") == (measured["measured_days"] < DAYS_FOR_A_VERDICT)
        look(admin, "cost")
        admin.page.get_by_label("Use in %").fill("32")
        admin.page.get_by_role("button", name="Compare").click()
        expect(admin.page.locator('[data-figure="google"]')).to_contain_text("from month 16")


@pytest.mark.long
def test_a_requeued_job_with_steps_counts_each_run_once_and_a_running_one_so_far(trial):
    user = trial.new_person("faculty")

    def runs():
        columns = ["--format=JobIDRaw,Start,End", "--starttime=now-1hour", "-DXnP", f"--user={user}"]
        lines = trial.run("env", "SLURM_TIME_FORMAT=%s", "sacct", *columns).splitlines()
        return [(int(start), end) for _, start, end in (line.split("|") for line in lines) if start.isdigit()]

    job = trial.sbatch(user, "--gres=gpu:2", "--mem=1G", "--requeue", script="srun true; srun sleep 3600")
    until(
        lambda: (
            f"{job}.1"
            in trial.run("sacct", "-nP", "--starttime=now-1hour", "--format=JobID", f"--user={user}")
        )
    )
    until(lambda: time.time() > runs()[0][0] + 2)
    trial.run("scontrol", "requeue", job)
    until(lambda: trial.attempt("scontrol", "update", f"job={job}", "StartTime=now").returncode == 0)
    until(lambda: len(runs()) == 2 and runs()[0][1].isdigit())
    (first_start, first_end), (second_start, _) = runs()
    before, figures, after = time.time(), usage(trial, f"--user={user}"), time.time()
    so_far = figures["gpu_hours"] * 3600 / 2 - (int(first_end) - first_start)
    assert before - second_start - 1 <= so_far <= after - second_start + 1
    assert (figures["jobs"], list(hours_by(figures, "gpu"))) == (2, ["rtx2080ti"])


@pytest.mark.long
def test_the_cluster_page_shows_holders_and_load_and_an_admin_drains_from_it(trial, hub, visit, course):
    notebook = hub.start("student1")
    kernel = hub.kernel("student1")
    kernel.run("import simulated_gpu; simulated_gpu.use(gb=6.5, load=80)")
    # As a panel does. A notebook that nobody watches reports half as often.
    kernel.send(
        "from gpudesk_notebook.status.status_file import read, time\nwhile True: read(); time.sleep(2)"
    )
    batch = trial.fill("a6000", 2)
    waiting = trial.sbatch("faculty1", "--partition=a6000", "--gres=gpu:3", "--mem=1G")
    trial.sbatch("instructor1", f"--account={course.account}", "--gres=shard:rtx2080ti:1", "--mem=1G")
    admin = visit("admin1")
    page = admin.page
    c1, c2 = page.locator('[data-node="c1"]'), page.locator('[data-node="c2"]')
    try:
        with trial.reservation("c1", minutes_ahead=600):
            admin.open(f"{PAGES}cluster")
            c2.get_by_label("Reason to drain").fill('replace fan "B"')
            c2.get_by_role("button", name="Drain").click()
            expect(c2).to_contain_text("draining")
            expect(c2).to_contain_text('replace fan "B" (admin1)')
            expect(c2.locator('[data-seat="held"]')).to_contain_text(["faculty2", "faculty2"])
            expect(page.locator("#counts")).to_contain_text("6 of 11 GPUs are free")
            expect(page.get_by_role("region", name="Waiting jobs")).to_contain_text(waiting)
            expect(page.get_by_role("region", name="Reservations")).to_contain_text("test")
            held = rf"student1\s*Job {notebook}\s+Load 80%\s+6\.\d of 11 GB"
            expect(c1.locator('[data-seat="held"]')).to_contain_text(re.compile(held), timeout=90_000)
            look(admin, "cluster")

        assert hub.act("admin1", "cluster", "stop-job", job=batch) == DONE
        c2.get_by_role("button", name="Resume").click()
        until(lambda: trial.states(batch, waiting) == [None, "RUNNING"])
    finally:
        trial.attempt("scontrol", "update", "node=c2", "state=resume")

    def busy():
        hub.page("student1", "usage")
        return usage(
            trial,
            "--user=student1",
        )

    figures = until(lambda: (found := busy())["busy_gpu_hours"] and found)
    assert figures["busy_gpu_hours"] <= figures["measured_gpu_hours"] <= figures["gpu_hours"]
    assert list(hours_by(usage(trial, f"--course={course.name}"), "gpu")) == ["rtx2080ti"]


def test_everyone_hears_of_a_silent_slurmdbd(trial, hub):
    with trial.without("slurmdbd"):
        for user in (None, "student1"):
            done = trial.attempt("gpudesk", "usage", user=user)
            assert done.returncode == 1 and "slurmdbd, is not answering" in done.stderr
        for page in ("usage", "cost"):
            assert "slurmdbd, is not answering" in hub.page("admin1", page).text
    until(lambda: trial.attempt("gpudesk", "usage").returncode == 0)
