"""What the hub gives the editor of a notebook with a GPU on demand."""

import tomllib

import pytest

from support.paths import CHECKOUT

PROFILES = tomllib.loads((CHECKOUT / "profiles/salzburg.toml").read_text())["profiles"]
SECTIONS = {
    "on_demand": {"editor": "cpu"},
    "profiles": PROFILES | {"rtx2080ti": PROFILES["rtx2080ti"] | {"on_demand": True}},
}


@pytest.fixture
def editor(cluster, hub):
    """Starts one, and gives the function by which it asks."""

    def start(user="student1", **options):
        token = cluster.notebooks[hub.start(user, **options)].token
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
    status = editor(hours=8)("POST")
    if minutes:
        cluster.until(lambda: len(cluster.jobs()) == 2)
        assert cluster.slurm.controller.jobs[cluster.jobs()[1]["id"]].minutes == minutes
    else:
        assert status["state"] == "ended" and "GPU hours for this week are used up" in status["text"]
