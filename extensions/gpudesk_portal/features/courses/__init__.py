"""The addresses of courses and their assignments."""

from typing import Any

from gpudesk.app.pages import PORTAL
from gpudesk.app.site import Site
from gpudesk_portal.features.courses.assignments import AssignmentPage, SubmissionPage
from gpudesk_portal.features.courses.classes import ClassPage, CoursesPage
from gpudesk_portal.features.courses.students import AssignmentsPage, StudentApi
from gpudesk_portal.page import routes_of

COURSE = f"{PORTAL}courses/(?P<name>[a-z0-9-]+)"
ASSIGNMENT = f"{COURSE}/(?P<assignment>[a-z0-9-]+)"


def routes(site: Site) -> list[Any]:
    return [
        *routes_of(CoursesPage, AssignmentsPage),
        (COURSE, ClassPage),
        (ASSIGNMENT, AssignmentPage),
        (f"{ASSIGNMENT}/(?P<student>[^/]+)", SubmissionPage),
        (f"{PORTAL}api/(list-assignments|fetch-assignment|hand-in)", StudentApi),
    ]
