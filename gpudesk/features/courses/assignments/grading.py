"""One submission's grading job: what it is given, and what becomes of its result."""

import asyncio
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, Field, ValidationError
from sqlalchemy import Connection

from gpudesk.adapters import storage
from gpudesk.adapters.storage.requests import MATERIAL
from gpudesk.core import names
from gpudesk.core.data_sets import usable
from gpudesk.core.shared_folder import read_shared
from gpudesk.features.courses import kept_files
from gpudesk.features.courses.assignments import store
from gpudesk.features.courses.assignments.store import Assignment, Work
from gpudesk.features.courses.course_actions import allowance
from gpudesk.features.courses.jobs import store as jobs
from gpudesk.features.courses.jobs.plans import Plan, choose_for, order_for
from gpudesk.features.courses.jobs.store import OWN_SOLUTION, CourseJob
from gpudesk.policy.choice import share_of
from gpudesk.runtime.published import published
from gpudesk.runtime.worker import Worker

START_MINUTES = 5
MEMORY_GB_WHERE_UNCOUNTED = 4


class Score(NamedTuple):
    notebook: str
    cell: str
    points: Annotated[float, Field(ge=0, le=100_000)] | None
    most: float


class Result(BaseModel, allow_inf_nan=False):
    scores: list[Score]
    remarks: list[str]
    notebooks: str = ""
    """The checksum of the notebooks as they were run."""

    @classmethod
    def of(cls, job: CourseJob | None) -> "Result | None":
        return cls.model_validate(job.result) if job and job.state == "done" else None

    @property
    def points(self) -> float:
        return round(sum(score.points or 0 for score in self.scores), 2)

    @property
    def points_by_hand(self) -> float:
        """What the answers are worth that no test grades."""
        return sum(score.most for score in self.scores if score.points is None)

    @property
    def needs_a_look(self) -> bool:
        return bool(self.remarks) or any(score.points is None for score in self.scores)


def wish_for(assignment: Assignment, work: Work | None) -> dict[str, Any]:
    """Without any work, for the instructor's own solution. A result counts only while this stays the same."""
    assert assignment.autograding
    latest = work.latest if work else None
    handed_in = (latest.version, latest.checksum) if latest else (0, assignment.autograding["source"])
    return assignment.autograding | {
        "name": assignment.name,
        "version": handed_in[0],
        "submission": handed_in[1],
    }


def want(connection: Connection, assignment: Assignment, work: Work | None) -> None:
    login = work.login if work else OWN_SOLUTION
    jobs.remove(connection, *jobs.gradings(connection, assignment.id, login).values())
    jobs.add(connection, assignment.course, assignment.id, login, wish_for(assignment, work))


def is_due(work: Work, job: CourseJob | None) -> bool:
    return bool(work.latest) and not (
        job and job.state != "failed" and job.wish == wish_for(work.assignment, work)
    )


def released_scores(connection: Connection, works: Iterable[Work]) -> dict[int, list[Score]]:
    """By assignment, each test's points on the graded version. Outputs would give the hidden tests away."""
    found = {}
    for work in (work for work in works if work.released_at and work.assignment.autograding):
        job = jobs.gradings(connection, work.assignment.id, work.login).get(work.login)
        # A result that has come since is not released.
        if (
            job
            and (result := Result.of(job))
            and job.wish["version"] == work.graded_version
            and job.at <= (work.released_at or 0)
        ):
            found[work.assignment.id] = [score for score in result.scores if score.points is not None]
    return found


async def plan(worker: Worker, job: CourseJob) -> Plan:
    site, wish = worker.site, job.wish
    choice = await choose_for(worker, job.course, wish["profile"], wish["minutes"] + START_MINUTES)
    of_class = {names.course_group(job.course), allowance(worker).students_group}
    data_sets = usable((await read_shared(published, site)).data_sets, "(a student)", of_class)
    folder = storage.course_folder(site, job.course)
    details = {
        "assignment": f"{job.course}/{wish['name']}",
        "minutes": min(wish["minutes"], choice.minutes - START_MINUTES),
        "own_files": wish["own_files"],
        "memory_gb": choice.size.memory_gb or MEMORY_GB_WHERE_UNCOUNTED,
        "share": share_of(site, choice.resources),
        "environment": choice.environment,
        "data": {one.name: one.path for one in data_sets},
        "links": {f"data/{one.name}": str(Path(site.storage.shared, one.name)) for one in data_sets},
        "course_link": {f"courses/{job.course}": str(folder)},
        "material": str(folder / MATERIAL),
        "closed": [*filter(None, [site.storage.homes, site.storage.shared, site.storage.scratch])],
    }
    files = {"source": wish["source"], "submission": wish["submission"]}
    return Plan(choice, await order_for(worker, choice, "grading", details), files)


async def finish(worker: Worker, job: CourseJob, given: dict[str, Any], notebooks: bytes, log: str) -> None:
    try:
        result = Result.model_validate(given)
    except ValidationError:
        await worker.db(jobs.change, job, state="failed", note="Its result cannot be read.", log=log)
        return
    result.notebooks = await asyncio.to_thread(kept_files.keep, worker.site, notebooks) if notebooks else ""

    def write(connection: Connection) -> None:
        if not jobs.change(connection, job, state="done", note="", log=log, result=result.model_dump()):
            return
        assignment = store.get(connection, job.course, job.wish["name"])
        if assignment and job.login != OWN_SOLUTION:
            _as_grade(
                connection, store.work_of(connection, assignment, job.login), job.wish["version"], result
            )

    async with worker.lock(f"course {job.course}"):
        await worker.db(write)


def _as_grade(connection: Connection, work: Work, version: int, result: Result) -> None:
    """Never in the place of what somebody has saved."""
    if work.graded_version is not None and not work.is_automatic:
        return
    if not result.needs_a_look and (work.graded_version, work.points) != (version, result.points):
        grade = {
            "graded_version": version,
            "points": result.points,
            "is_automatic": True,
            "released_at": None,
        }
        store.note(connection, work.assignment, work.login, **grade)
    elif result.needs_a_look and not work.released_at:
        store.note(
            connection, work.assignment, work.login, graded_version=None, points=None, is_automatic=False
        )
