"""The pages of instructors and assistants: their courses, and one class."""

import asyncio
import base64
import contextlib
from datetime import timedelta
from http import HTTPStatus
from pathlib import Path
from typing import Any

import charset_normalizer
from sqlalchemy import Connection
from tornado import web
from tornado.httputil import url_concat

from gpudesk.adapters import storage
from gpudesk.adapters.slurm.staleness import staleness
from gpudesk.adapters.storage import images
from gpudesk.app.pages import PORTAL
from gpudesk.core import deployment
from gpudesk.core.errors import NotAllowed, Refusal
from gpudesk.core.shared_folder import read_shared
from gpudesk.features.courses import announcements, environment, lab_timetable
from gpudesk.features.courses import platform_store as platforms
from gpudesk.features.courses import store as courses
from gpudesk.features.courses.assignments import store as assignments
from gpudesk.features.courses.assignments.grade_sheets import PLATFORMS, grade_sheet
from gpudesk.features.courses.assignments.uploads import bundle_of
from gpudesk.features.courses.class_status import student_statuses
from gpudesk.features.courses.jobs import store as jobs
from gpudesk.features.courses.roster_preview import WHAT_A_DROP_DOES, Entry
from gpudesk.features.courses.store import CourseRow
from gpudesk.rosters import FIELDS, MAX_BYTES, UnclearColumns, read_roster
from gpudesk.runtime.worker_client import ask_worker
from gpudesk_portal.context import Portal
from gpudesk_portal.handler import LIMITS_SECONDS, SNAPSHOT_SECONDS
from gpudesk_portal.page import Page

RESETTABLE_PATIENCE = 1
KEEP_UPLOAD_SECONDS = 1800
CHUNK_BYTES = 2**20


def _uploads(portal: Portal) -> dict[str, tuple[float, bytes]]:
    """By user: when it came, and its content."""
    return {}


def _work_in(
    connection: Connection, course: str
) -> dict[assignments.Assignment, dict[str, assignments.Work]]:
    return {one: assignments.work_on(connection, one) for one in assignments.of_courses(connection, [course])}


class CoursesPage(Page):
    section, template = "courses", "courses.html"
    actions: tuple[str, ...] = ("create-course",)

    @property
    def is_instructor(self) -> bool:
        return bool(self.site.courses and self.groups & set(self.site.courses.instructors))

    def manages(self, course: CourseRow) -> bool:
        return self.site.is_admin(self.groups) or (course.owner == self.name and self.is_instructor)

    def is_staff_of(self, course: CourseRow) -> bool:
        return not course.is_deleted and (self.manages(course) or self.name in course.assistants)

    async def choices(self) -> dict[str, Any]:
        assert self.site.courses
        installed, today = (
            await read_shared(images.installed, self.site),
            self.portal.clock.today(self.site.zone),
        )
        return {
            "images": [image for name, image in installed.items() if name in self.site.courses.images],
            "today": today,
            "latest": today + timedelta(days=self.site.courses.max_days),
        }

    async def facts(self) -> dict[str, Any]:
        own = [c for c in await self.db(courses.every) if self.is_staff_of(c)]
        return {"courses": own, "is_instructor": self.is_instructor, **await self.choices()}

    def page_after_success(self) -> str:
        name = self.path_kwargs.get("name") or self.get_body_argument("name", "").lower()
        return f"{PORTAL}courses/{name}"


class CoursePage(CoursesPage):
    """Any page of one course, for its staff."""

    async def prepare(self) -> None:
        await super().prepare()
        if self.current_user:
            course = await self.db(courses.get, self.path_kwargs["name"])
            if not course or not self.is_staff_of(course):
                raise NotAllowed("You have no such course.", "The page Courses lists yours.")
            self.course = course

    def _require_instructor(self) -> None:
        if not self.manages(self.course):
            raise NotAllowed("An assistant cannot do this.", f"Ask {self.course.owner}.")

    async def _ask(self, action: str, /, **fields: object) -> tuple[str, Any]:
        answer = await self.ask_worker(action, {**fields, "name": self.course.name})
        if answer.status != 200:
            await self.fail(answer.status, answer.message)
            raise web.Finish
        return answer.message, answer.result

    def _attach(self, kind: str, name: str) -> None:
        self.set_header("Content-Type", kind)
        self.set_header("Content-Disposition", f'attachment; filename="{self.course.name}-{name}"')

    async def fail(self, status: int, message: str) -> None:
        """Also in the place of a download that has not begun."""
        self.clear_header("Content-Disposition")
        self.set_header("Content-Type", "text/html; charset=UTF-8")
        await super().fail(status, message)

    async def uploaded(self) -> str:
        """The form's files as the worker takes them. Empty without any."""
        files = [(one.filename, one.body) for one in self.request.files.get("files", [])]
        return base64.b64encode(await asyncio.to_thread(bundle_of, files)).decode() if files else ""


class ClassPage(CoursePage):
    template = "class.html"
    actions = (
        *("confirm-roster", "discard-roster", "try-again", "book-lab", "cancel-lab"),
        *("stop-notebook", "add-hours", "change-lab", "announce", "copy-course", "delete-course"),
        *("renew-passwords", "sync-roster", "unlink-platform"),
    )

    async def facts(self) -> dict[str, Any]:
        course, watcher = self.course, self.portal.watcher
        known = watcher.limits.value.gpu_time.get(course.owner, {}) if watcher.limits.value else {}
        is_new = self.site.names.course_account(course.name) not in known
        snapshot, limits, students, logins, labs, invitations = await asyncio.gather(
            watcher.snapshot.recent(SNAPSHOT_SECONDS / 2, patience=2),
            watcher.limits.recent(SNAPSHOT_SECONDS / 2 if is_new else LIMITS_SECONDS, patience=1),
            self.db(courses.students, course.name),
            self.db(courses.logins, course.name),
            self.db(courses.labs, self.portal.clock.time()),
            self.portal.hub.invitations_for(self.name),
        )
        draft = course.draft if self.manages(course) else None
        return {
            "course": course,
            "manages": self.manages(course),
            "student_statuses": student_statuses(self.site, course, students, logins, snapshot, limits),
            "readings": self.portal.readings,
            "resettable": await self._resettable(students),
            "invitations": invitations,
            "note": staleness(watcher.snapshot),
            "draft": draft and {**draft, "entries": [Entry(*entry) for entry in draft["entries"]]},
            "what_a_drop_does": WHAT_A_DROP_DOES,
            "password_seconds": courses.KEEP_GIVEN_PASSWORD_SECONDS,
            "labs": [lab for lab in labs if lab.course == course.name],
            "places_of": lambda lab: lab_timetable.places_of(self.site, lab),
            "room": {
                name: sum(lab_timetable.places_on(self.site, name).values())
                for name in course.profiles
                if name in self.site.profiles
            },
            "assignments": await self.db(_work_in, course.name),
            "announcements": await self.db(announcements.latest, [course.name]),
            "builds": await self.db(jobs.builds, course.name),
            "linked": await self.db(platforms.linked, course=course.name),
            "now": self.portal.clock.time(),
            "folder": storage.course_folder(self.site, course.name),
            **await self.choices(),
        }

    async def get(self, **where: str) -> None:
        if not (login := self.get_query_argument("password", "")):
            await super().get(**where)
            return
        self._require_instructor()
        given = (
            s for s in await self.db(courses.students, self.course.name) if s.password and s.password_given_at
        )
        self.draw(
            "password.html", course=self.course, student=next((s for s in given if s.login == login), None)
        )

    async def post(self, **where: str) -> None:
        own_ways = {
            "change-course": self._change,
            "preview-roster": self._preview,
            "reset-password": self._reset_password,
            "passwords": self._send_passwords,
            "pack-hand-ins": self._send_hand_ins,
            "create-assignment": self._create_assignment,
            "grades": self._send_grades,
            "change-packages": self._change_packages,
        }
        action = self.get_body_argument("action", "")
        try:
            if action in ("preview-roster", "passwords", "create-assignment", "change-packages"):
                self._require_instructor()
            await (own_ways[action]() if action in own_ways else super().post(**where))
        except Refusal as refusal:
            await self.fail(refusal.status, str(refusal))

    async def _resettable(self, students: list[courses.StudentRow]) -> list[str]:
        """While FreeIPA is slow, those that the course has made."""
        made = [student.login for student in students if student.is_made_here and self.manages(self.course)]
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(RESETTABLE_PATIENCE):
                if (
                    made
                    and (
                        answer := await ask_worker(
                            self.site, "list-resettable", {"name": self.course.name}, self.name
                        )
                    ).status
                    == 200
                ):
                    return list(answer.result)
        return made

    async def _change(self) -> None:
        answer = await self.ask_worker("change-course", {**self.fields(), "name": self.course.name})
        if answer.status == HTTPStatus.OK:
            self.succeed(answer.message)
        elif answer.status == HTTPStatus.CONFLICT:
            self.set_status(answer.status)
            settings = {name: value for name, value in self.fields().items() if name != "cancel_labs"}
            self.draw(
                "cancel_labs.html",
                course=self.course,
                error=answer.message,
                settings=settings,
                consent=answer.result,
            )
        else:
            await self.fail(answer.status, answer.message)

    async def _preview(self) -> None:
        # An upload whose columns are being picked is kept here, as a browser cannot send it again by itself.
        uploads = self.portal.state(_uploads)
        for user in [
            user
            for user, (at, _) in uploads.items()
            if self.portal.clock.monotonic() - at > KEEP_UPLOAD_SECONDS
        ]:
            del uploads[user]
        picks = {field: self.get_body_argument(f"column-{field}", "") for field in FIELDS}
        columns = {field: int(pick[:6]) for field, pick in picks.items() if pick.isascii() and pick.isdigit()}
        files = self.request.files.get("file", [])
        content = files[0].body if files else self.get_body_argument("pasted", "", strip=False).encode()
        if self.get_body_argument("picked", ""):
            content = uploads.get(self.name, (0, b""))[1]
        if not content.strip():
            raise Refusal("There is no roster.", "Choose a file, or paste the list.")
        only_add = bool(self.get_body_argument("only_add", ""))
        try:
            roster = await asyncio.to_thread(read_roster, content[: MAX_BYTES + 1], columns or None)
        except UnclearColumns as unclear:
            uploads[self.name] = self.portal.clock.monotonic(), content
            self.set_status(400)
            self.draw(
                "columns.html",
                course=self.course,
                error=unclear.cause,
                columns=unclear.columns,
                picks=picks,
                only_add=only_add,
            )
            return
        message, _ = await self._ask(
            "preview-roster",
            students=roster.students,
            skipped=roster.skipped,
            flawed=roster.flawed,
            only_add=only_add,
        )
        uploads.pop(self.name, None)
        self.succeed(message)

    async def _reset_password(self) -> None:
        """The password is shown by a page of its own, which can be loaded again."""
        login = self.get_body_argument("student", "").lower()
        await self._ask("reset-password", student=login)
        self.redirect(url_concat(self.request.path, {"password": login}), status=303)

    def page_after_success(self) -> str:
        action = self.get_body_argument("action", "")
        if action == "copy-course":
            return f"{PORTAL}courses/{self.get_body_argument('short_name').lower()}"
        return f"{PORTAL}courses" if action == "delete-course" else super().page_after_success()

    async def _create_assignment(self) -> None:
        fields = {**self.fields(), "files": await self.uploaded()}
        self.succeed((await self._ask("create-assignment", **fields))[0])

    async def _change_packages(self) -> None:
        text = self.get_body_argument("packages", "")
        if files := self.request.files.get("file"):
            # PowerShell writes what `pip freeze` prints as UTF-16.
            decoded = charset_normalizer.from_bytes(files[0].body[: 4 * environment.MOST_CHARACTERS]).best()
            if not (text := str(decoded or "").lstrip("\ufeff")):
                raise Refusal(
                    "This file is empty, or not text.", "Choose a requirements.txt or an environment.yml."
                )
        self.succeed((await self._ask("change-packages", packages=text))[0])

    async def _send_grades(self) -> None:
        if (platform := self.get_body_argument("platform", "")) not in PLATFORMS:
            raise Refusal("There is no such platform.", f"Choose from: {', '.join(PLATFORMS)}.")
        students = [row for row in await self.db(courses.students, self.course.name) if row.is_in]
        sheet = grade_sheet(platform, students, await self.db(_work_in, self.course.name))
        self._attach("text/csv; charset=utf-8", f"grades-{platform}.csv")
        self.finish(sheet)

    async def _send_passwords(self) -> None:
        _, sheet = await self._ask("take-passwords", again=True)
        self._attach("text/csv; charset=utf-8", "passwords.csv")
        self.finish(sheet)

    async def _send_hand_ins(self) -> None:
        _, name = await self._ask("pack-hand-ins")
        packed = deployment.folder_of(self.site, "worker") / Path(name).name
        self._attach("application/zip", "hand-ins.zip")
        with await asyncio.to_thread(packed.open, "rb") as source:
            while chunk := await asyncio.to_thread(source.read, CHUNK_BYTES):
                self.write(chunk)
                await self.flush()
