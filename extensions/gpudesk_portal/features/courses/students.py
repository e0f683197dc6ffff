"""A student's side of assignments: the API that notebooks use, and the page with receipts and feedback."""

import base64
import json
from typing import Any

from tornado import web

from gpudesk.features.courses import announcements
from gpudesk.features.courses import platform_store as platforms
from gpudesk.features.courses import store as courses
from gpudesk.features.courses.assignments import grading, student_actions
from gpudesk_portal.page import Page
from gpudesk_portal.status_api import ApiHandler


class StudentApi(ApiHandler):
    async def post(self, action: str) -> None:
        if action == "list-assignments":
            # Every open JupyterLab asks this, and the worker is not needed for it.
            result = await self.db(student_actions.overview, self.site, self.name)
            self.finish({"status": 200, "message": "", "result": result})
            return
        try:
            fields = dict(json.loads(self.request.body))
        except (TypeError, ValueError, RecursionError):
            raise web.HTTPError(400, 'Send JSON like {"course": "ml", "assignment": "sheet1"}.') from None
        answer = await self.ask_worker(action, fields)
        self.set_status(answer.status)
        self.finish(answer._asdict())


class AssignmentsPage(Page):
    section, template = "assignments", "assignments.html"
    actions = ("unlink-account",)

    async def facts(self) -> dict[str, Any]:
        own = await self.db(courses.courses_of, self.name)
        works = await self.db(student_actions.own_work, self.name)
        return {
            "scores": await self.db(grading.released_scores, works),
            "platforms": await self.db(platforms.platforms_of, self.name),
            "titles": {course.name: course.title for course in own},
            "works": works,
            "announcements": await self.db(announcements.latest, [course.name for course in own]),
        }

    async def post(self, **_: str) -> None:
        """Downloads one of the student's own versions."""
        if self.get_body_argument("action", "") in self.actions:
            await super().post()
            return
        wanted = {key: self.get_body_argument(key) for key in ("name", "assignment", "version")}
        answer = await self.ask_worker("read-submission", {**wanted, "student": self.name})
        if answer.status != 200:
            await self.fail(answer.status, answer.message)
            return
        self.set_header("Content-Type", "application/zip")
        self.set_header("Content-Disposition", 'attachment; filename="handed-in.zip"')
        self.finish(base64.b64decode(answer.result))
