"""What the worker does for linked courses by itself."""

from collections import defaultdict

from gpudesk.core.errors import Refusal
from gpudesk.core.periodic import Backoff, Duty
from gpudesk.features.courses import platform_store as store
from gpudesk.features.courses import store as courses
from gpudesk.features.courses.lti import grades, keys, roster
from gpudesk.features.courses.lti.settings import PlatformSite
from gpudesk.runtime.worker import Worker

SECONDS, ROSTER_SECONDS = 15, 600


def duties(worker: Worker) -> list[Duty]:
    retries: dict[str, Backoff] = defaultdict(lambda: Backoff(worker.clock, SECONDS, ROSTER_SECONDS))

    async def linked_in(*phases: str) -> list[store.LinkedCourse]:
        names = {course.name for course in await worker.db(courses.every) if course.phase in phases}
        return [linked for linked in await worker.db(store.linked_courses) if linked.course in names]

    async def sync_rosters() -> None:
        await keys.key_pair(worker)
        for linked in await linked_in("open"):
            if linked.members is not None and worker.clock.time() - linked.synced_at >= ROSTER_SECONDS:
                await worker.db(store.note, linked.course, synced_at=worker.clock.time())
                try:
                    await roster.sync(worker, linked)
                except Refusal as refusal:
                    await worker.db(store.note, linked.course, roster_problem=str(refusal))

    async def send_grades() -> None:
        for linked in await linked_in("open", "ended"):
            if not retries[linked.course].is_waiting:
                try:
                    problem = await grades.send(worker, linked)
                except Refusal as refusal:
                    problem = str(refusal)
                retries[linked.course].note(has_failed=bool(problem))
                if problem != linked.grades_problem:
                    await worker.db(store.note, linked.course, grades_problem=problem)

    if not PlatformSite.of(worker.site).lti:
        return []
    return [Duty("sync the rosters", sync_rosters, SECONDS), Duty("send the grades", send_grades, SECONDS)]
