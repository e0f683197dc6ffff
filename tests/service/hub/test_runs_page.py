"""The pages for runs and reports, and the mail at a run's end."""

import asyncio
import html
import re
from pathlib import Path

import pytest

from gpudesk.adapters.slurm import launcher
from gpudesk.adapters.slurm.launcher_client import LauncherClient
from gpudesk.core import job_reports
from gpudesk.core.job_reports import Point, Report
from gpudesk.policy.offers import offers_for
from gpudesk.policy.runs import Schedule, plan_run


class Student:
    def __init__(self, cluster, hub, name):
        self.cluster, self.name = cluster, name
        hub.start(name, profile="cpu")
        self.session, self.home = hub.log_in(name)[0], Path(cluster.slurm.accounts.by_name(name).pw_dir)

    async def _submit(self, schedule):
        site = self.cluster.slurm.site
        wishes = {
            "images": {},
            "data": {},
            "command": ["echo", "<b>"],
            "folder": "work",
            "schedule": schedule,
        }
        request = plan_run(site, offers_for(site, ["students"]), {"gpus": 1, "cpus": 2}, {}, **wishes)
        return await LauncherClient(self.cluster.slurm).start_run(self.name, *request)

    def submit(self, **schedule):
        return asyncio.run(self._submit(Schedule(**schedule)))

    def get(self, path):
        return self.session.get(f"{self.cluster.url}/hub/{path}")

    def click(self, **fields):
        xsrf = re.search(r'xsrf_token: "(.*?)"', self.get("runs").text)[1]
        return self.session.post(f"{self.cluster.url}/hub/runs", {"_xsrf": xsrf, **fields})

    def log_of(self, job_id):
        return next(self.home.glob(f".gpudesk/runs/{job_id}-*.txt")).with_suffix(".log")


@pytest.fixture
def student(cluster, hub):
    return Student(cluster, hub, "student1")


def test_the_whole_log_comes_in_pieces_and_to_its_owner_alone(cluster, hub, student):
    job_id, content = student.submit(), b"<script>\xff" * (launcher.LOG_BYTES // 4)
    student.log_of(job_id).write_bytes(content)
    assert student.get(f"runs/{job_id}/download").content == content
    end = student.get(f"runs/{job_id}/log?from=")
    assert (
        end.content == content[int(end.headers["Gpudesk-Start"]) :] and len(end.content) == launcher.LOG_BYTES
    )
    assert student.get(f"runs/{job_id}/log?from={len(content) - 3}").content == content[-3:]
    assert student.get(f"runs/{job_id}/log?from=-1").status_code == 400
    assert "&lt;b&gt;" in student.get(f"runs/{job_id}").text

    other = Student(cluster, hub, "student2")
    for reply in (
        *(other.get(f"runs/{job_id}{end}") for end in ("", "/log", "/download")),
        other.click(cancel=job_id),
    ):
        assert f"You have no run {job_id}" in reply.text
    assert hub.request(
        "GET", f"/hub/runs/{job_id}/log", hub.token("student1"), allow_redirects=False
    ).is_redirect


def test_a_run_is_cancelled_and_runs_again_once_as_it_was_asked_for(cluster, student):
    job_id = student.submit()
    assert "has not ended" in student.click(again=job_id).text
    assert "Cancelled" in student.click(cancel=job_id).text
    first, second = (student.click(again=job_id, _form="x").url for _ in range(2))
    again = cluster.slurm.job(first.rpartition("/")[2])
    assert first == second and (again.state, again.cpus, again.count) == ("RUNNING", 2, 1)
    for file in student.home.glob(".gpudesk/runs/*.json"):
        file.write_text("{")
    assert "no record of its options" in student.click(again=job_id).text


def test_a_notebooks_report_shows_its_figures_its_end_and_its_advice(student):
    figures = {"gpus": 1, "gpus_used": 1, "cpus": 4, "mean_cpus": 4, "mean_load": 12, "busy_share": 1}
    points = (Point(600, 12, None, 4, 1),)
    job_reports.write(
        student.home, Report("999", "notebook", "", 10**9, 600, "<i>", points=points, **figures)
    )
    assert "mean GPU load 12%" in student.get("runs").text
    page = student.get("notebooks/999").text
    assert "mean 12%, any load 100% of the time" in page and "&lt;i&gt;" in page and "waited for data" in page
    assert "GPU memory" not in page and "no report of such" in student.get("notebooks/998").text


def test_only_who_asked_is_told_of_a_runs_end_and_only_once(cluster, hub, student):
    def messages():
        return html.unescape(hub.page("student1", "messages").text)

    quiet, told = student.submit(), student.submit(mail=True)
    cluster.slurm.end(quiet)
    cluster.clock.advance(60)
    assert "has ended" not in messages()
    cluster.slurm.end(told, "FAILED", 3)
    cluster.until(lambda: f"Run {told} of student1 has ended: failed with exit code 3." in messages())
    for _ in range(4):
        cluster.clock.advance(120)
    assert messages().count("of student1 has ended") == 1
