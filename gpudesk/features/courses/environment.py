"""A course's own packages: from a requirements.txt or an environment.yml to the build that notebooks start with."""

import re
import secrets
from itertools import pairwise
from typing import Annotated, Any

import yaml
from pydantic import BaseModel, Field, ValidationError
from sqlalchemy import Connection

from gpudesk.adapters import storage
from gpudesk.core import course_environment, database
from gpudesk.core.database import events
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.site import BaseSite
from gpudesk.features.courses import store as courses
from gpudesk.features.courses.course_actions import Which, own_course
from gpudesk.features.courses.jobs import store as jobs
from gpudesk.features.courses.jobs.plans import Plan, choose_for, order_for
from gpudesk.features.courses.jobs.store import CourseJob
from gpudesk.runtime.worker import Actor, Worker

MOST_CHARACTERS = 50_000
BUILD_MINUTES = 60
# A job may wait this long before it runs, with the build that there was when it was asked for.
LONGEST_WAIT_SECONDS = 14 * 86400
# Anaconda's own channel needs a licence, and conda-forge has the same packages.
NOT_CHANNELS = ("defaults", "nodefaults")


class Packages(Which):
    packages: Annotated[str, Field(max_length=MOST_CHARACTERS)]


class _Pip(BaseModel):
    pip: list[str] | None


class _CondaFile(BaseModel, coerce_numbers_to_str=True):
    channels: list[str] | None = None
    dependencies: list[str | _Pip]
    variables: dict[Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")], str] = {}


def read_packages(text: str) -> dict[str, Any]:
    """The "requirements" for pip, and what is wanted of "conda", if anything."""
    if not re.search(r"^(dependencies|channels|name)\s*:", text, re.MULTILINE):
        return {"requirements": text, "conda": None}
    try:
        file = _CondaFile.model_validate(yaml.safe_load(text))
    except (yaml.YAMLError, RecursionError) as error:
        line = f" in line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        raise Refusal(f"This environment.yml has a mistake{line}.", "Check its indents and colons.") from None
    except ValidationError as error:
        key = next(iter(error.errors()[0]["loc"]), "dependencies")
        raise Refusal(
            f'In this environment.yml, "{key}" will not do.', "Write it as `conda env export` does."
        ) from None
    conda = {
        "channels": [name for name in file.channels or () if name not in NOT_CHANNELS] or ["conda-forge"],
        "packages": [one for one in file.dependencies if isinstance(one, str)],
        "variables": file.variables,
    }
    for_pip = (line for one in file.dependencies if isinstance(one, _Pip) for line in one.pip or ())
    return {"requirements": "\n".join(for_pip), "conda": conda}


async def change(worker: Worker, actor: Actor, form: Packages) -> str:
    """No packages take the environment away."""
    course, text = await own_course(worker, actor, form), form.packages.replace("\r\n", "\n")
    if text:
        read_packages(text)
        await choose_for(worker, course.name, "", BUILD_MINUTES)

    def write(connection: Connection) -> None:
        jobs.remove(connection, *(job for job in jobs.builds(connection, course.name) if job.state != "done"))
        if text:
            want(connection, worker.site, course.name, text)
        else:
            courses.note(connection, course.name, environment=None)
        events.record(
            connection, actor.name, "environment", f"{actor.name} changed the packages of {course.name}."
        )

    await worker.db(write)
    if not text:
        return "Notebooks that start from now on have none of the course's packages."
    return "It is being built. You need not keep this page open."


def want(connection: Connection, site: BaseSite, course: str, text: str) -> None:
    folder = storage.course_folder(site, course) / course_environment.FOLDER / secrets.token_hex(4)
    jobs.add(connection, course, None, "", {"text": text, "folder": str(folder)})
    # A course from an earlier version lacks the folder above it.
    courses.revise(connection, course)


def last_good_text(connection: Connection, course: courses.CourseRow) -> str:
    folder = course.environment and course.environment["folder"]
    return next(
        (job.wish["text"] for job in jobs.builds(connection, course.name) if job.wish["folder"] == folder), ""
    )


async def plan(worker: Worker, job: CourseJob) -> Plan:
    choice = await choose_for(worker, job.course, "", BUILD_MINUTES)
    keep = await worker.db(_still_in_use, worker.site, job.course)
    await worker.db(jobs.change, job, result={"image": choice.image})
    details = read_packages(job.wish["text"]) | {"folder": job.wish["folder"], "keep": keep}
    return Plan(choice, await order_for(worker, choice, "environment", details))


def _still_in_use(connection: Connection, site: BaseSite, course: str) -> list[str]:
    """The folders of the last build, and of those that a job which began before the next may have."""
    good = [job for job in jobs.builds(connection, course) if job.state == "done"]
    longest = 3600 * max(group.max_hours for group in site.groups.values()) + LONGEST_WAIT_SECONDS
    old = [job for job, following in pairwise(good) if following.at < database.now(connection) - longest]
    jobs.remove(connection, *old)
    return [job.wish["folder"] for job in good if job not in old]


def finish(connection: Connection, job: CourseJob, log: str) -> None:
    if jobs.change(connection, job, state="done", note="", log=log, at=database.now(connection)):
        courses.note(connection, job.course, environment={"folder": job.wish["folder"], **(job.result or {})})


async def follow_images(worker: Worker) -> None:
    """An environment is built again for the course's new image."""

    def write(connection: Connection) -> None:
        for course in courses.every(connection):
            usable = (
                course.image if worker.site.courses and course.image in worker.site.courses.images else ""
            )
            if course.phase == "open" and course.environment and course.environment["image"] != usable:
                last = jobs.builds(connection, course.name)[-1]
                if last.state == "done" or (last.state == "failed" and last.result != {"image": usable}):
                    want(connection, worker.site, course.name, last_good_text(connection, course))

    await worker.db(write)
