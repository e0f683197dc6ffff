"""What the hub gives the editor of a notebook with a GPU on demand."""

import html
import re

import pytest

from support.courses import DONE
from support.in_process.courses import Course

PROFILE = "rtx2080ti-on-demand"


@pytest.fixture
def editor(cluster, hub):
    """Starts one, and gives the function by which it asks."""

    def start(user="student1", **options):
        token = cluster.notebooks[hub.start(user, **{"profile": PROFILE, **options})].token
        return lambda method, **more: hub.api(method, "gpudesk/gpu-job", token, **more).json()

    return start


def running(cluster, ask):
    cluster.until(lambda: "access" in ask("POST"))
    return cluster.notebooks[max(cluster.notebooks, key=int)]


def test_the_gpu_job_is_what_the_editor_was_started_for_however_often_and_whatever_it_asks(
    cluster, hub, editor
):
    ask = editor(hours=3)
    assert (ask("GET")["state"], len(cluster.jobs())) == ("ended", 1)
    ask("POST", json={"profile": "a6000", "gpus": 3})
    assert running(cluster, ask).config["has_editor"]
    jobs = [cluster.slurm.controller.jobs[job["id"]] for job in cluster.jobs()]
    assert [(job.count, job.minutes) for job in jobs] == [(0, 480), (1, 180)]
    cluster.restart("hub")
    assert ask("GET")["state"] == "running"
    assert ask("DELETE")["state"] == "ended"
    cluster.until(lambda: len(cluster.jobs()) == 1)
    assert hub.is_ready("student1")


def test_the_gpu_job_and_its_token_end_with_the_editor(cluster, hub, editor):
    ask = editor()
    gpu_job, token = running(cluster, ask), ask("POST")["access"]["token"]
    (scope,) = (each for each in hub.api("GET", "user", token).json()["scopes"] if "servers" in each)
    assert scope.startswith("access:servers!server=student1/on-demand-gpu-")
    hub.stop("student1")
    cluster.until(lambda: not cluster.jobs() and hub.api("GET", "user", token).status_code == 403)
    assert gpu_job.farewells and ask("POST")["status"] == 403


@pytest.mark.parametrize(("used", "minutes"), [(39, 60), (39.9, None)])
def test_gpu_hours_shorten_or_refuse_the_gpu_job_and_spare_the_editor(cluster, editor, used, minutes):
    cluster.slurm.add_past_job("student1", "gpudesk-students", cluster.clock.time() - 41 * 3600, used * 3600)
    cluster.clock.advance(minutes=2)
    status = (ask := editor(hours=8))("POST")
    if minutes:
        cluster.until(lambda: len(cluster.jobs()) == 2)
        assert cluster.slurm.controller.jobs[cluster.jobs()[1]["id"]].minutes == minutes
        assert cluster.until(lambda: ask("POST").get("remark")).startswith("This GPU job has 1 h,")
    else:
        assert status["state"] == "ended" and "GPU hours for this week are used up" in status["text"]


def card(cluster, hub, user):
    page = hub.log_in(user)[0].get(f"{cluster.url}/hub/spawn").text
    assert 'data-profile="editor"' not in page
    return " ".join(re.search(f'data-profile="{PROFILE}".*?</form>', html.unescape(page), re.S)[0].split())


def test_the_card_starts_at_once_with_all_gpus_taken_and_without_hours(cluster, hub):
    cluster.slurm.add_past_job("student2", "gpudesk-students", cluster.clock.time() - 41 * 3600, 40 * 3600)
    cluster.fill()
    cluster.clock.advance(minutes=2)
    with_hours, without = (card(cluster, hub, user) for user in ("student1", "student2"))
    assert "0 of 8 free" in with_hours and "used up" in without
    assert all("Starts now." in text and ">Start</button>" in text for text in (with_hours, without))


def test_the_gpu_job_is_not_among_the_users_named_servers(cluster, hub, editor):
    running(cluster, editor("faculty1"))
    assert "on-demand-gpu" not in hub.home("faculty1")
    for name in "abc":
        hub.start("faculty1", name, profile="cpu")
    assert hub.ask("faculty1", "d", profile="cpu").status_code == 400
    assert "Choose another" in hub.ask("faculty1", "on-demand-gpu-1", profile="cpu").text


def test_a_kernel_that_comes_back_does_not_overtake_a_job_that_waits(cluster, editor):
    cluster.fill(gpus=7)
    running(cluster, ask := editor())
    cluster.sbatch("faculty1", "--gres=gpu:1")
    humble = cluster.sbatch("instructor1", "--gres=gpu:1", "--nice=500")
    cluster.clock.advance(10)
    ask("DELETE")
    ask("POST")
    cluster.clock.advance(10)
    assert ask("GET")["position"] == 2
    cluster.run("scancel", cluster.job_of("faculty1")["id"])
    assert cluster.states(humble) == ["RUNNING"]
    cluster.until(lambda: cluster.jobs("student1")[1]["nice"] == 0)


def test_a_waiting_cell_is_told_of_turns_and_not_of_time_limits(cluster, editor):
    cluster.fill(gpus=7)
    running(cluster, editor("student1"))
    (ask := editor("student2"))("POST")
    assert re.fullmatch(r"about [2-5] min", cluster.until(lambda: ask("GET").get("wait")))


def test_the_class_page_shows_and_stops_the_editor_which_also_ends_for_a_dropped_student(
    cluster, hub, editor
):
    course = Course(hub, profiles=PROFILE)
    course.enrol("student1", "student2")
    ask, _ = (editor(user, profile=f"{course.name}:{PROFILE}") for user in ("student1", "student2"))
    cluster.until(lambda: course.page().count("edits, without a GPU") == 2)
    running(cluster, ask)
    assert [job["account"] for job in cluster.jobs("student1")] == ["gpudesk-students", course.account]
    cluster.until(lambda: "runs on c1" in course.page())
    assert course.act("stop-notebook", student="student1") == DONE
    cluster.until(lambda: not cluster.jobs("student1"))
    course.enrol("student1")
    cluster.until(lambda: not cluster.jobs("student2"), seconds=200)


def test_usage_and_cluster_tell_held_from_busy_time_by_kind(cluster, hub, editor):
    running(cluster, editor())
    jobs = {50: cluster.jobs("student1")[1]["id"], 10: hub.start("student2")}
    cluster.clock.advance(minutes=30)
    for user, (busy, job) in zip(("student1", "student2"), jobs.items(), strict=True):
        reading = {"gpus": [], "samples": 100, "busy_samples": busy}
        assert hub.request(
            "PUT", f"/services/gpudesk/api/jobs/{job}/reading", hub.token(user), json=reading
        ).ok
    cluster.clock.advance(minutes=1)
    cluster.clock.advance(minutes=5)
    kinds = hub.page("admin1", "usage?format=json").json()["by"]["kind"]
    shares = {row["name"]: round(row["busy_gpu_hours"] / row["gpu_hours"], 2) for row in kinds}
    assert shares == {"on demand": 0.5, "notebook": 0.1}
    page = hub.page("student3", "cluster").text
    assert re.search(r'data-kind="on demand">(?s:.*?)<td>(\d+)%', page)[1] == "50"
    assert "<td>editor</td>" in page


def test_a_gpu_job_that_waits_is_kept_short_enough_to_start_before_a_lab_and_no_shorter(cluster, hub, editor):
    start = int(cluster.clock.time()) + 3600
    times = (f"StartTime=uts{start}", f"EndTime=uts{start + 3600}")
    cluster.run(
        "scontrol", "create", "reservation", "ReservationName=lab", "Nodes=c1", "Accounts=root", *times
    )
    blocker = cluster.sbatch("faculty2", "--gres=gpu:8", "--time=30")
    cluster.clock.advance(minutes=2)
    (ask := editor())("POST")
    for _ in range(3):
        cluster.clock.advance(minutes=5)
    cluster.until(lambda: cluster.jobs("student1")[1]["minutes"] < 40)
    cluster.run("scontrol", "delete", "ReservationName=lab")
    cluster.clock.advance(minutes=2)
    cluster.until(lambda: ask("GET") and [job["minutes"] for job in cluster.jobs("student1")] == [480, 120])
    cluster.run("scancel", blocker)
    running(cluster, ask)
