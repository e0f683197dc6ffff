"""A class as it stands, for its staff, and its sheet of passwords."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from sqlalchemy import Connection

from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.limits import Limits
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.core.database import events
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.site import BaseSite
from gpudesk.core.spreadsheet import as_csv
from gpudesk.features.courses import store as courses
from gpudesk.features.courses.store import CourseRow, StudentRow


class StudentStatus(NamedTuple):
    student: StudentRow
    logged_in_at: float | None
    job: Job | None
    """Only the course's own jobs are its staff's business. A notebook comes first."""
    position: int | None
    hours_used: float | None
    hours: int
    is_job_hidden: bool = False
    editor: Job | None = None
    """Of `job`. Stopping the notebook means this one."""

    @property
    def stop_question(self) -> str:
        if not self.job:
            return ""
        if is_notebook(self.job):
            return f"Stop the notebook of {self.student.login}?"
        return f"Cancel batch job {self.job.id} of {self.student.login}? What it has not saved is lost."

    @property
    def words(self) -> str:
        if self.student.state != "enrolled":
            return {"waiting": "being set up"}.get(self.student.state, self.student.state)
        if not self.job:
            return "hidden by Slurm" if self.is_job_hidden else ""
        if self.job.is_editor:
            return "waits for an editor" if self.job.is_waiting else "edits, without a GPU"
        kind = "" if is_notebook(self.job) else "batch job "
        if self.job.is_waiting:
            return f"{kind}waits at place {self.position}" if self.position else f"{kind}waits"
        return f"{kind}runs on {self.job.node}"


def is_notebook(job: Job) -> bool:
    """A run has a tag too."""
    return bool(job.tag and job.tag.kind == "notebook")


def jobs_in(site: BaseSite, course: str, uid: int | None, snapshot: Snapshot | None) -> list[Job]:
    jobs = snapshot.jobs_of(uid) if snapshot and uid else ()
    account = site.names.course_account(course)
    own = (job for job in jobs if job.account == account or job.on_demand.startswith(f"{course}:"))
    return sorted(
        (job for job in own if not job.has_ended and job.state != "COMPLETING"),
        key=lambda job: (not is_notebook(job), job.is_editor, job.is_waiting),
    )


def editor_of(job: Job, jobs: Iterable[Job]) -> Job | None:
    return next(
        (other for other in [job, *jobs] if other.is_editor and other.on_demand == job.on_demand), None
    )


def hours_of(site: BaseSite, course: CourseRow, student: StudentRow) -> int:
    """As Slurm has them: added hours and the course's together are held to the site's cap."""
    return min(course.gpu_hours + student.extra_hours, site.courses.max_gpu_hours if site.courses else 0)


def student_statuses(
    site: BaseSite,
    course: CourseRow,
    students: Iterable[StudentRow],
    logins: Mapping[str, float],
    snapshot: Snapshot | None,
    limits: Limits | None,
) -> list[StudentStatus]:
    found = []
    for student in (student for student in students if student.state != "dropped"):
        jobs = jobs_in(site, course.name, student.uid, snapshot)
        job, editor = (jobs[0], editor_of(jobs[0], jobs)) if jobs else (None, None)
        used = (
            limits.gpu_time.get(student.login, {}).get(site.names.course_account(course.name))
            if limits
            else None
        )
        position = snapshot.position(job) if snapshot and job else None
        hours_used = round(used.used_minutes / 60, 1) if used else None
        hours = hours_of(site, course, student)
        login, is_hidden = logins.get(student.login), bool(snapshot and snapshot.hides_jobs)
        found.append(StudentStatus(student, login, job, position, hours_used, hours, is_hidden, editor))
    return found


def take_password_sheet(connection: Connection, course: str, actor: str, again: bool) -> bytes:
    if not (students := courses.take_passwords(connection, course, again)):
        if not again and courses.take_passwords(connection, course, again=True):
            raise Refusal("The passwords were taken already.", "For an hour, --again prints them once more.")
        raise Refusal("There are no passwords that nobody has yet.", "Reset the one that is lost.")
    events.record(
        connection, actor, "passwords", f"{actor} took {len(students)} one-time passwords of {course}."
    )
    return password_sheet(students)


def password_sheet(students: Iterable[StudentRow]) -> bytes:
    rows = [(s.family_name, s.given_name, s.email or "", s.login, s.password) for s in students]
    headings = ("Family name", "Given name", "E-mail", "Login", "One-time password")
    return as_csv([headings, *rows]).encode("utf-8-sig")
