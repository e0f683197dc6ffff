"""Gives an account that a course made what a later roster says of it. This is safe to repeat."""

from collections.abc import Awaitable

from gpudesk.adapters.freeipa.accounts import Account
from gpudesk.core.errors import Refusal, Unavailable
from gpudesk.features.courses import store as courses
from gpudesk.features.courses.course_actions import is_courses_alone
from gpudesk.features.courses.name_matching import is_new_name
from gpudesk.features.courses.roster_preview import name_of
from gpudesk.features.courses.store import CourseRow, StudentRow
from gpudesk.runtime.worker import Worker


async def correct(worker: Worker, course: CourseRow, row: StudentRow, account: Account) -> str:
    """Returns what went wrong. A password that the account has not got is never handed out."""
    email = row.email if row.email != account.email else None
    name = (row.given_name, row.family_name) if is_new_name(name_of(row), account.full_name) else None
    password = row.password if row.password_given_at is None else None
    if not (email or name or password):
        return ""
    freeipa, problem = worker.provisioning, ""
    if not await is_courses_alone(worker, course, account):
        problem = "The account holds rights beyond this course, so it stays as it is. Ask the administrator."
    elif password and account.has_one_time_password:
        problem = await _problem_of(freeipa.reset_password(row.login, password))
    if password and (problem or not account.has_one_time_password):
        await worker.db(courses.change_student, row, password=None)
    if not problem and (email or name):
        problem = await _problem_of(freeipa.correct_account(row.login, email, name))
    return problem


async def _problem_of(change: Awaitable[None]) -> str:
    try:
        await change
    except Unavailable:
        raise
    except Refusal as refusal:
        return str(refusal)
    return ""
