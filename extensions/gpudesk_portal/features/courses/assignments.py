"""The staff's pages for one assignment, and for one student's work on it."""

import asyncio
import base64
import io
import zipfile
from typing import Any
from urllib.parse import quote

from gpudesk.app.pages import PORTAL
from gpudesk.core.errors import Refusal
from gpudesk.features.courses import bundles
from gpudesk.features.courses import store as courses
from gpudesk.features.courses.assignments import grading, store
from gpudesk.features.courses.assignments.store import Work
from gpudesk.features.courses.jobs import store as jobs
from gpudesk.features.courses.store import StudentRow
from gpudesk.runtime.worker_client import ask_worker
from gpudesk_portal.features.courses import rendering
from gpudesk_portal.features.courses.classes import CoursePage


class Pieces(io.BytesIO):
    """What a zip file has grown by."""

    def tell(self) -> int:
        """So zipfile counts for itself, and never goes back."""
        raise io.UnsupportedOperation

    def take(self) -> bytes:
        piece = self.getvalue()
        self.truncate(self.seek(0))
        return piece


class AssignmentPage(CoursePage):
    template = "assignment.html"
    actions: tuple[str, ...] = (
        "give-time",
        "release-feedback",
        "delete-assignment",
        "start-autograder",
        "stop-autograder",
    )

    async def prepare(self) -> None:
        await super().prepare()
        if self.current_user:
            if not (found := await self.db(store.get, self.course.name, self.path_kwargs["assignment"])):
                raise Refusal("The course has no such assignment.", "Its page lists those that it has.")
            self.assignment = found

    async def _everyones(self) -> list[tuple[StudentRow, Work]]:
        """A dropped student stays for the work that they have handed in."""
        work = await self.db(store.work_on, self.assignment)
        pairs = (
            (row, work.get(row.login, Work(self.assignment, row.login)))
            for row in await self.db(courses.students, self.course.name)
        )
        return [(row, own) for row, own in pairs if row.is_in or own.submissions]

    async def facts(self) -> dict[str, Any]:
        return {
            "course": self.course,
            "manages": self.manages(self.course),
            "assignment": self.assignment,
            "everyones": await self._everyones(),
            "gradings": await self.db(jobs.gradings, self.assignment.id),
            "result_of": grading.Result.of,
            "is_due": grading.is_due,
        }

    def page_after_success(self) -> str:
        is_gone = self.get_body_argument("action", "") == "delete-assignment"
        return f"{PORTAL}courses/{self.course.name}" if is_gone else self.request.uri or ""

    async def post(self, **where: str) -> None:
        action, which = self.get_body_argument("action", ""), {"assignment": self.assignment.name}
        try:
            if action == "change-assignment":
                self._require_instructor()
                fields = {**self.fields(), **which, "files": await self.uploaded()}
                self.succeed((await self._ask(action, **fields))[0])
            elif action in ("read-assignment", "students-version"):
                _, packed = await self._ask(
                    "read-assignment", **which, for_students=action != "read-assignment"
                )
                self._send_zip(base64.b64decode(packed), self.assignment.name)
            elif action == "latest-versions":
                await self._send_latest_versions()
            else:
                await super().post(**where)
        except Refusal as refusal:
            await self.fail(refusal.status, str(refusal))

    async def _packed(self, login: str, version: int | None) -> bytes:
        """Without a version, the notebooks as the autograder has run them."""
        fields = {"name": self.course.name, "assignment": self.assignment.name, "student": login}
        action, which = ("read-submission", {"version": version}) if version else ("read-graded", {})
        # Not one at a time, as for a change: several tabs may open at once.
        answer = await ask_worker(self.site, action, fields | which, self.name)
        if answer.status != 200:
            raise Refusal(answer.message, "")
        return base64.b64decode(answer.result)

    async def _send_latest_versions(self) -> None:
        """As LOGIN/ASSIGNMENT/FILE, which is nbgrader's layout too. One student's at a time is in memory."""
        self._attach("application/zip", f"{self.assignment.name}-handed-in.zip")
        # Not closed on a failure, or the download would look whole.
        archive = zipfile.ZipFile(pieces := Pieces(), "w", zipfile.ZIP_DEFLATED)

        def add(login: str, packed: bytes) -> None:
            for path, content in bundles.unpack(packed).items():
                archive.writestr(f"{login}/{self.assignment.name}/{path}", content)

        for _, work in await self._everyones():
            if work.latest:
                await asyncio.to_thread(add, work.login, await self._packed(work.login, work.latest.version))
                self.write(pieces.take())
                await self.flush()
        archive.close()
        self.finish(pieces.take())

    async def get(self, **where: str) -> None:
        if name := self.get_query_argument("solution", "", strip=False):
            await self._send_as_page(await self._packed(jobs.OWN_SOLUTION, None), name)
        else:
            await super().get(**where)

    async def _send_as_page(self, packed: bytes, name: str) -> None:
        content = (await asyncio.to_thread(bundles.unpack, packed, name)).get(name, b"")
        self.set_header("Content-Security-Policy", rendering.POLICY)
        self.set_header("X-Content-Type-Options", "nosniff")
        self.finish(await rendering.as_page(name, content))

    def _send_zip(self, content: bytes, name: str) -> None:
        self._attach("application/zip", f"{name}.zip")
        self.finish(content)


class SubmissionPage(AssignmentPage):
    template = "submission.html"
    actions = ("grade",)

    async def _work(self) -> tuple[StudentRow, Work, int, str | None]:
        """With the version that is shown, and the next student who is to be graded."""
        everyones = await self._everyones()
        at = next(
            (n for n, (row, _) in enumerate(everyones) if row.login == self.path_kwargs["student"]), None
        )
        if at is None:
            raise Refusal("The course has no such student.", "The assignment's page lists them.")
        student, work = everyones[at]
        asked = self.get_query_argument("version", "")
        version = next(
            (one.version for one in work.submissions if str(one.version) == asked), len(work.submissions)
        )
        others = (one for _, one in everyones[at + 1 :] + everyones[:at] if one.submissions)
        return student, work, version, next((one.login for one in others if one.graded_version is None), None)

    async def facts(self) -> dict[str, Any]:
        student, work, version, following = await self._work()
        names = (
            list(await asyncio.to_thread(bundles.unpack, await self._packed(work.login, version), ""))
            if version
            else []
        )
        notebooks = (name for name in names if name.endswith(".ipynb"))
        asked = self.get_query_argument("file", "", strip=False)
        shown = asked if asked in names else next(notebooks, names[0] if names else "")
        job = (await self.db(jobs.gradings, self.assignment.id, work.login)).get(work.login)
        job = job if job and job.wish["version"] == version else None
        about: dict[str, Any] = {
            "course": self.course,
            "assignment": self.assignment,
            "student": student,
            "work": work,
        }
        about |= {"job": job, "result": grading.Result.of(job), "as_run": self.get_query_argument("run", "")}
        return {**about, "version": version, "names": names, "shown": shown, "following": following}

    async def get(self, **where: str) -> None:
        if not (way := self.get_query_argument("as", "")):
            await super().get(**where)
            return
        _, work, version, _ = await self._work()
        packed = await self._packed(work.login, None if way == "run" else version)
        if way == "zip":
            self._send_zip(packed, f"{self.assignment.name}-{quote(work.login)}-{version}")
        else:
            await self._send_as_page(packed, self.get_query_argument("file", "", strip=False))
