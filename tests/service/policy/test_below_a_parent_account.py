"""Courses and GPU hours beside a site's own accounts. tests/cluster/policy has what real Slurm makes of them."""

import pytest

from gpudesk.runtime.slurm_accounts import GROUPS_SECONDS, HOURS_SECONDS
from support.courses import DONE
from support.in_process.courses import Course

SECTIONS = {
    "slurm": {"parent_account": "notebooks"},
    "projects": None,
    "groups": {
        "faculty": {"profiles": ["cpu", "a6000"], "max_hours": 48},
        "instructors": {"profiles": ["cpu"], "max_hours": 8},
        "students": {"profiles": ["cpu", "rtx2080ti"], "max_hours": 8, "gpu_hours": 2},
        "enrolled": {"profiles": ["cpu"], "max_hours": 8, "max_gpus": 1},
    },
}


@pytest.fixture(autouse=True)
def accounting(cluster):
    """The site gives its accounts out only now, so the worker has had to wait for its own."""
    assert "Slurm has no account notebooks" in cluster.log("worker")
    for step in ("account physics", "user faculty1,student1 account=physics", "account notebooks"):
        cluster.run("sacctmgr", "add", *step.replace("user ", "user name=").split())
    books = cluster.slurm.accounting
    cluster.until(lambda: ("gpudesk-students", "student2") in books.associations, every=GROUPS_SECONDS)
    return books


def left(accounting, user, account="gpudesk-students"):
    return accounting.associations[account, user]["GrpTRESRunMins"].split(",")[0]


def next_count(cluster):
    for _ in range(HOURS_SECONDS // GROUPS_SECONDS):
        cluster.clock.advance(GROUPS_SECONDS)


def test_only_hours_and_newcomers_go_below_the_parent_and_nothing_else_changes(cluster, hub, accounting):
    jobs = {user: hub.start(user, profile="cpu") for user in ("faculty1", "faculty2", "student1")}
    accounts = [cluster.slurm.job(job).account for job in jobs.values()]
    assert accounts == ["physics", "gpudesk-faculty", "gpudesk-students"]
    assert cluster.slurm.job(cluster.sbatch("student1")).account == "physics"
    assert accounting.accounts_below("notebooks") == accounting.parents.keys() - {"root", "physics"}
    assert (
        list(accounting.qos) == ["normal"] and ("gpudesk-faculty", "faculty1") not in accounting.associations
    )


def test_hours_are_counted_bind_and_come_back_with_the_next_period(cluster, hub, accounting):
    cluster.change_site(scheduling={"period": "day"})
    now = cluster.clock.time()
    cluster.slurm.add_past_job("student1", "gpudesk-students", now - 7200, 92 * 60)
    cluster.slurm.add_past_job("student1", "physics", now - 7200, 3600)
    next_count(cluster)
    assert (left(accounting, "student1"), left(accounting, "student2")) == ("gres/gpu=30", "gres/gpu=120")
    cluster.clock.advance(2 * HOURS_SECONDS)
    assert "Choose at most 0.5 hours" in hub.refusal("student1", profile="rtx2080ti", hours=1)
    assert hub.me(hub.token("student1")).json()["quota"]["gpu_hours"] == {"used": 1.5, "limit": 2}

    cluster.clock.advance(minutes=24 * 60)
    next_count(cluster)
    assert left(accounting, "student1") == "gres/gpu=120"
    assert not accounting.associations["gpudesk-students", "student1"]["GrpJobs"]


def test_a_job_that_slurm_lets_past_the_hours_is_ended(cluster):
    overrunning, other = (cluster.sbatch(u, "--gres=gpu:2", "--time=480") for u in ("student2", "faculty1"))
    cluster.clock.advance(minutes=60)
    next_count(cluster)
    assert cluster.slurm.job(overrunning).minutes == 480
    cluster.clock.advance(minutes=10)
    next_count(cluster)
    assert 70 < cluster.slurm.job(overrunning).minutes < 80
    further = cluster.sbatch("student2", "--gres=gpu:1", "--time=480")
    without_gpu = cluster.sbatch("student2", "--time=480")
    next_count(cluster)
    assert [cluster.slurm.job(job).state for job in (further, without_gpu, other)] == [
        "CANCELLED",
        *["RUNNING"] * 2,
    ]


def test_without_safe_a_running_job_is_spared_the_lower_limit_that_would_end_it_at_once(
    cluster, accounting, monkeypatch
):
    def limit(user):
        return accounting.associations["gpudesk-students", user]["MaxTRESMins"].split(",")[0]

    monkeypatch.setattr("support.fakes.slurm.ENFORCE", ["associations", "limits"])
    job = cluster.sbatch("student2", "--gres=gpu:1", "--time=100")
    cluster.clock.advance(minutes=65)
    students = SECTIONS["groups"]["students"] | {"gpu_hours": 1}
    cluster.change_site(groups=SECTIONS["groups"] | {"students": students})
    cluster.until(lambda: limit("student1") == "gres/gpu=60")
    assert (limit("student2"), left(accounting, "student2")) == ("gres/gpu=120", "gres/gpu=0")
    cluster.run("scancel", job)
    cluster.until(lambda: limit("student2") == "gres/gpu=60", seconds=700, every=GROUPS_SECONDS)


def test_a_course_gives_a_card_and_hours_and_says_why_it_has_no_labs(cluster, hub, accounting):
    course = Course(hub)
    course.enrol("faculty1")
    assert left(accounting, "faculty1", course.account) == "gres/gpu=240"
    job = hub.start("faculty1", profile=f"{course.name}:rtx2080ti", hours=1)
    assert cluster.slurm.job(job).account == course.account
    lab = {"profile": "rtx2080ti", "places": 1, "day": str(cluster.today()), "start": "22:00", "end": "23:00"}
    assert "may not reserve nodes" in course.act("book-lab", **lab)[1]
    assert course.act("add-hours", student="faculty1", hours=3) == DONE
    cluster.until(lambda: left(accounting, "faculty1", course.account) == "gres/gpu=420")


def test_a_second_hub_changes_nothing_until_it_has_names_of_its_own(cluster, accounting):
    first = {key: dict(settings) for key, settings in accounting.associations.items()}
    groups = SECTIONS["groups"] | {"students": {"profiles": ["cpu"], "max_hours": 1, "gpu_hours": 1}}
    cluster.change_site(id="second", groups=groups)
    cluster.until(lambda: 'slurm.prefix = "gpudesk2"' in cluster.log("worker"))
    assert accounting.associations == first
    cluster.change_site(slurm={"parent_account": "notebooks", "prefix": "gpudesk2"})
    cluster.until(lambda: ("gpudesk2-students", "student1") in accounting.associations)
    assert first.items() <= accounting.associations.items()


def test_taking_over_the_rules_lifts_the_limits_from_below_the_parent(cluster, accounting):
    own = accounting.associations["gpudesk-students", "student1"]
    cluster.change_site(slurm={})
    cluster.until(lambda: accounting.default_accounts["student1"] == "gpudesk-students")
    assert (own["GrpTRESRunMins"], own["GrpTRESMins"]) == ("", "billing=120000")


def test_an_exception_raises_the_limits_below_the_parent_until_its_last_day(cluster, hub, accounting):
    own = accounting.associations["gpudesk-students", "student1"]
    more = {"user": "student1", "gpu_hours": 18, "max_hours": 12, "profile": "a6000", "reason": "A thesis"}
    assert (
        cluster.ask_worker("give-exception", fields=more | {"last_day": str(cluster.today())}).status == 200
    )
    assert (left(accounting, "student1"), own["MaxWall"]) == ("gres/gpu=1200", "12:00:00")
    job = cluster.slurm.job(hub.start("student1", profile="a6000", hours=10))
    assert (job.account, job.minutes) == ("gpudesk-students", 600)
    hub.stop("student1")
    cluster.clock.advance(minutes=25 * 60)
    cluster.until(lambda: own["MaxWall"] == "08:00:00", every=GROUPS_SECONDS)
    assert hub.refusal("student1", profile="a6000")
