"""Who sees whose use of the GPUs."""

from datetime import timedelta

import pytest

from gpudesk.core.periods import start_of
from support.in_process.courses import Course

SERVICES = ["worker"]


def hours_by(figures, kind):
    return {row["name"]: row["gpu_hours"] for row in figures["by"][kind] if row["gpu_hours"]}


def test_each_person_sees_their_own_part_and_an_instructor_their_course(cluster, hub):
    course, day = Course(hub), cluster.today() - timedelta(days=3)
    noon = start_of(day, cluster.site.zone) + 12 * 3600
    cluster.slurm.add_past_job("student1", "gpudesk-students", noon, 2 * 3600)
    cluster.slurm.add_past_job("student2", course.account, noon, 4 * 3600, kind="shard")
    assert cluster.ask_worker("reread-usage", day=str(day)).status == 200
    cluster.clock.advance(1)

    def seen_by(user, of=""):
        return hub.page(user, f"usage?from={day}&of={of}&format=json")

    cluster.until(lambda: hours_by(seen_by("admin1").json(), "user") == {"student1": 2, "student2": 1})
    assert hours_by(seen_by("student1").json(), "user") == {"student1": 2}
    assert seen_by("instructor1", f"course:{course.name}").json()["gpu_hours"] == 1
    for user, of in [
        ("student1", "all"),
        ("student1", "user:student2"),
        ("instructor2", f"course:{course.name}"),
    ]:
        assert seen_by(user, of).status_code == 403
    assert hub.page("instructor1", "cost").status_code == 403


def test_who_may_have_the_records_read(cluster):
    span = {"start": 0, "end": cluster.clock.time()}
    cluster.check_access("reread-usage", ["admin1"], ["faculty1", "student1"], day=str(cluster.today()))
    cluster.check_access("update-usage", ["student1"], ["nobody-at-all"])
    cluster.check_access("outside-use", ["student1", "admin1"], ["student2"], user="student1", **span)
    cluster.check_access("outside-use", ["admin1"], ["student1"], user=None, **span)
    samples = {"day": str(cluster.today()), "counts": [["student1", "1", 10, 5]]}
    peers = ("gpudesk-portal", "student1")
    assert [cluster.ask_worker("add-samples", peer=peer, **samples).status for peer in peers] == [200, 403]


def test_the_load_that_a_notebook_reports_counts_toward_its_busy_hours(cluster, hub):
    job = cluster.sbatch("student1", "--gres=gpu:1")
    cluster.clock.advance(minutes=30)
    reading = {"gpus": [], "samples": 100, "busy_samples": 50}
    assert hub.request(
        "PUT", f"/services/gpudesk/api/jobs/{job}/reading", hub.token("student1"), json=reading
    ).ok
    cluster.clock.advance(minutes=1)
    cluster.clock.advance(minutes=5)
    figures = hub.page("student1", "usage?format=json").json()
    assert figures["gpu_hours"] == pytest.approx(0.6, abs=0.05)
    assert figures["busy_gpu_hours"] == pytest.approx(figures["gpu_hours"] / 2, abs=0.001)


def test_the_pages_say_when_there_is_nothing_the_input_is_wrong_or_slurmdbd_is_silent(cluster, hub):
    assert "No GPU job of yours" in hub.page("admin1", "usage?of=me&from=2001-01-01&to=2001-02-01").text
    for page, hint in [("usage?from=31.1.2027", "Write it like"), ("cost?percent=nan", "from 0 to 100")]:
        reply = hub.page("admin1", page)
        assert reply.status_code == 400 and hint in reply.text
    with cluster.slurm.accounting_down():
        cluster.clock.advance(minutes=5)
        cluster.clock.advance(1)
        for page in ("usage", "cost"):
            assert "slurmdbd, is not answering" in hub.page("admin1", page).text
    cluster.until(lambda: "is not answering" not in hub.page("admin1", "usage").text, 600, every=300)
