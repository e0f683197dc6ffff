"""What a request to start may ask for."""

import time

from playwright.sync_api import expect

from gpudesk.adapters.storage.images import Image
from gpudesk_spawner.launch import manager

BEYOND_THE_RULES = [
    ({"profile": "a6000"}, 403, '"RTX A6000" is not open to your groups'),
    ({"profile": "rtx2080ti", "gpus": 2}, 403, "cannot have 2 GPUs"),
    ({"profile": "rtx2080ti", "hours": 9}, 403, "0.25 to 8 hours"),
    ({"profile": "cpu", "gpus": 1}, 403, "Set gpus to 0"),
    ({"profile": "rtx2080ti", "partition": "a6000"}, 400, 'no option "partition"'),
    ({"profile": "rtx2080ti", "prologue": "id"}, 400, 'no option "prologue"'),
    ({"profile": "h100 %s"}, 400, 'no profile "h100 %s"'),
    ({"profile": "rtx2080ti", "hours": "1\n#SBATCH --qos=x"}, 400, "Give a number"),
]


def test_a_request_beyond_the_rules_is_refused_with_the_reason_and_no_job(cluster, hub):
    for options, status, reason in BEYOND_THE_RULES:
        reply = hub.ask("student1", token=hub.token("student1"), **options)
        assert reply.status_code == status and reason in reply.json()["message"], options
        assert (cluster.jobs(), hub.server("student1")) == ([], None)


def test_the_form_and_a_link_are_checked_like_the_api(cluster, hub):
    session, _ = hub.log_in("student1")
    by_form = hub.submit_form("/hub/spawn", {"profile": "a6000"}, session)[1]
    by_link = session.get(f"{cluster.url}/hub/spawn?opt-profile=<b>bold")
    assert (by_form.status_code, by_link.status_code) == (403, 400)
    assert "is not open to your groups" in by_form.text
    assert "&lt;b&gt;bold" in by_link.text
    assert cluster.jobs() == []


def test_saved_options_are_checked_against_todays_groups(cluster, hub):
    name = cluster.new_person("faculty", "students")
    hub.start(name, profile="a6000")
    hub.stop(name)
    assert hub.api("POST", f"users/{name}/server").ok
    assert cluster.job_of(name)["node"] == "c2"
    hub.stop(name)

    cluster.ipa("group_remove_member", "faculty", user=[name])
    reply = hub.api("POST", f"users/{name}/server")
    assert reply.status_code == 403
    assert "RTX A6000" in reply.json()["message"]
    cluster.ipa("user_disable", name)
    assert hub.ask(name, profile="cpu").status_code == 403
    assert cluster.jobs() == []


def test_users_read_their_own_rules(cluster, hub):
    rules = {
        name: hub.log_in(name)[0].get(f"{cluster.url}/hub/rules").text for name in ("student1", "faculty1")
    }
    assert "You have 40 GPU hours a week" in rules["student1"]
    assert "48 hours at most" in rules["faculty1"]
    assert "40 GPU hours" not in rules["faculty1"]


def test_the_last_fifty_gpu_minutes_can_be_used(cluster, hub, visit):
    name, used = "student1", (40 * 60 - 50) * 60
    cluster.slurm.add_past_job(name, "gpudesk-students", cluster.clock.time() - 2 * 86400, used)
    assert "at most 0.75 hours" in hub.refusal(name, profile="rtx2080ti", hours=1)
    student = visit(name)
    expect(student.card("rtx2080ti").get_by_label("Hours")).to_have_value("0.75")
    student.card("rtx2080ti").get_by_role("button", name="Start").click()
    hub.until_ready(name)
    assert cluster.job_of(name)["minutes"] == 45


def test_a_new_image_on_a_slow_file_server_is_waited_for(hub, monkeypatch):
    def slowly(site):
        time.sleep(3)
        return {"base": Image("base", "Base", "", "/data/images/base/1.sif")}

    monkeypatch.setattr(manager, "installed", slowly)
    assert hub.start("student1", image="base")
