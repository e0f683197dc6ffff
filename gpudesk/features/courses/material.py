"""Hands a private repository's files out as material, so that no student needs its credential."""

import asyncio
import json
from typing import Any

from sqlalchemy import Connection

from gpudesk.core.errors import Refusal
from gpudesk.core.periodic import Duty
from gpudesk.features.courses import git, kept_files
from gpudesk.features.courses import store as courses
from gpudesk.features.courses.assignments import store
from gpudesk.features.courses.autograder.release import release_of
from gpudesk.features.courses.repository import MATERIAL
from gpudesk.features.courses.store import CourseRow
from gpudesk.runtime.worker import Worker

SECONDS, FOLLOW_SECONDS = 3, 300


def duty(worker: Worker) -> Duty:
    asked_at: dict[tuple[str, str], float] = {}

    async def follow() -> None:
        for course in await worker.db(courses.every):
            if course.repository and course.phase == "open":
                key, now = (course.name, course.repository["credential"]), worker.clock.monotonic()
                if key not in asked_at or now - asked_at[key] >= FOLLOW_SECONDS:
                    asked_at[key] = now
                    await _hand_out(worker, course, course.repository)

    return Duty("follow the private repositories", follow, SECONDS)


async def _hand_out(worker: Worker, course: CourseRow, repository: dict[str, Any]) -> None:
    checksum, commit, problem = "", repository["commit"], ""
    try:
        credential, _ = json.loads(
            await asyncio.to_thread(kept_files.read, worker.site, repository["credential"])
        )
        if (head := await asyncio.to_thread(git.head_of, course.material, credential)) != commit:
            release = await release_of(await asyncio.to_thread(git.files_of, course.material, credential))
            checksum, commit = await asyncio.to_thread(kept_files.keep, worker.site, release.files), head
    except Refusal as refusal:
        problem = str(refusal)

    def write(connection: Connection) -> None:
        if not ((now := courses.get(connection, course.name)) and now.repository == repository):
            return
        courses.note(connection, course.name, repository=repository | {"commit": commit, "problem": problem})
        if checksum and (material := store.get(connection, course.name, MATERIAL)):
            store.change(connection, material, checksum=checksum)
        elif checksum:
            rules = {
                "takes_late_work": True,
                "late_percent": 0,
                "most_points": 0,
                "release_at": worker.clock.time(),
            }
            store.add(
                connection,
                course=course.name,
                name=MATERIAL,
                title="Course material",
                checksum=checksum,
                **rules,
            )

    if (commit, problem) != (repository["commit"], repository["problem"]):
        async with worker.lock(f"course {course.name}"):
            await worker.db(write)
