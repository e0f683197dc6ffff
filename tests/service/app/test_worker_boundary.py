"""The worker between the portal and the systems: what waits for what, and what never runs."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from gpudesk.runtime import worker_client
from support.courses import DONE, SETTINGS
from support.in_process.courses import Course

SERVICES = ["worker"]


@pytest.fixture
def course(hub):
    course = Course(hub, assistants="student9")
    course.enrol("student1")
    return course


@pytest.fixture
def meanwhile():
    with ThreadPoolExecutor() as threads:
        yield threads.submit


def stop_is_carried_out(cluster, course):
    job = cluster.sbatch("student1", f"--account={course.account}", "--gres=gpu:1")
    return course.act("stop-notebook", "student9", student="student1") == DONE and cluster.states(job) == [
        None
    ]


def test_a_slow_roster_does_not_hold_stop_up(cluster, course):
    course.preview("student1\nnewcomer")
    with cluster.freeipa.slow("user_add") as fault:
        course.confirm()
        cluster.until(fault.was_met.is_set)
        assert stop_is_carried_out(cluster, course)
        assert "newcomer" not in cluster.freeipa.directory.users
    course.until_applied()
    assert "2 enrolled" in course.page()


def test_a_slow_change_to_the_course_holds_up_neither_stop_nor_an_admin(cluster, hub, course, meanwhile):
    with cluster.freeipa.slow("user_find") as fault:
        change = meanwhile(course.act, "change-course", **SETTINGS, assistants="student8 student9")
        fault.until_met()
        assert stop_is_carried_out(cluster, course)
        assert hub.act("admin1", "cluster", "drain", node="c2", reason="fan") == DONE
        assert not change.done()
    assert change.result() == DONE


def test_a_request_that_timed_out_behind_another_never_runs(cluster, course, meanwhile, monkeypatch):
    with cluster.freeipa.slow("user_find") as fault:
        change = meanwhile(course.act, "change-course", **SETTINGS, assistants="student9")
        fault.until_met()
        with monkeypatch.context() as patch:
            patch.setattr(worker_client, "TURN_SECONDS", 0.05)
            status, said = course.act("add-hours", "student9", student="student1", hours=5)
        assert (status, said.startswith("Nothing was changed")) == (503, True)
    assert change.result() == DONE
    assert course.act("add-hours", student="student1", hours=1) == DONE
    assert cluster.sql("SELECT extra_hours FROM students") == [(1,)]


def test_a_stop_that_timed_out_does_not_end_the_students_next_job(cluster, course, monkeypatch):
    with cluster.freeipa.slow("user_show.*student9") as fault, monkeypatch.context() as patch:
        patch.setattr(worker_client, "TURN_SECONDS", 0.05)
        assert (
            cluster.ask_worker("stop-notebook", "student9", name=course.name, student="student1").status
            == 503
        )
        fault.until_met()
        next_job = cluster.sbatch("student1", f"--account={course.account}", "--gres=gpu:1")
    cluster.until(lambda: "had stopped waiting" in cluster.log("worker"))
    assert cluster.states(next_job) == ["RUNNING"]


def test_only_root_and_the_services_speak_for_a_user_and_freeipa_has_the_last_word(cluster):
    def status(user, peer):
        return cluster.ask_worker("drain", user, peer, node="c2", reason="fan").status

    assert [status("admin1", peer) for peer in ("root", "gpudesk-portal", "gpudesk-hub")] == [200] * 3
    assert [status("admin1", peer) for peer in ("gpudesk-proxy", "student1", "admin1")] == [403] * 3
    assert [status(user, "gpudesk-portal") for user in ("", "(administrator)", "(gpudesk)")] == [403] * 3
    cluster.ipa("user_disable", "admin1")
    assert status("admin1", "gpudesk-portal") == 403
    cluster.ipa("user_enable", "admin1")
    with cluster.freeipa.down():
        assert [status("admin1", "gpudesk-portal"), status("", "root")] == [503, 200]


def test_without_the_worker_pages_are_shown_and_nothing_is_changed_later(cluster, hub, course):
    with cluster.without("worker"):
        assert "1 enrolled" in course.page()
        status, said = course.act("add-hours", student="student1", hours=5)
        assert (status, "worker is not running" in said) == (503, True)
    assert cluster.sql("SELECT extra_hours FROM students") == [(0,)]
