"""Linking courses and accounts to a platform's. The hub has checked the launch that each form comes from."""

from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import Connection

from gpudesk.core.database import events
from gpudesk.core.errors import Refusal
from gpudesk.core.forms import Form, Line
from gpudesk.features.courses import platform_store as store
from gpudesk.features.courses import store as courses
from gpudesk.features.courses.assignments import store as assignments
from gpudesk.features.courses.course_actions import Which, own_course
from gpudesk.features.courses.lti import roster
from gpudesk.features.courses.lti.settings import PlatformSite
from gpudesk.features.courses.roster_actions import IS_A_PREVIEW
from gpudesk.runtime.worker import Actor, Worker

Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class OnPlatform(Form):
    platform: Line


class AccountLink(OnPlatform):
    subject: Annotated[str, Field(min_length=1, max_length=255)]
    context: Digest


class CourseLink(Which, OnPlatform):
    context: Digest
    title: Line
    link: Digest
    assignment: Line
    services: dict[str, dict[str, Any] | None]


def _name_of(worker: Worker, form: OnPlatform) -> str:
    if not (platform := PlatformSite.of(worker.site).lti.get(form.platform)):
        raise Refusal(f"The site has no platform {form.platform}.", "Ask the administrator.")
    return platform.name


async def link(worker: Worker, actor: Actor, form: CourseLink) -> str:
    course, platform = await own_course(worker, actor, form), _name_of(worker, form)

    def write(connection: Connection) -> None:
        here = store.linked(connection, course=course.name)
        there = store.linked(connection, platform=form.platform, context=form.context)
        if here != there:
            taken = (
                f"{course.title} is linked to {here.title}"
                if here
                else f"{form.title} is linked to another course"
            )
            raise Refusal(f"{taken} already.", "Unlink that on its class page first.")
        if form.assignment and not assignments.get(connection, course.name, form.assignment):
            raise Refusal(f"The course has no assignment {form.assignment}.", "Open the link again.")
        if here:
            offered = {name: claim for name, claim in form.services.items() if claim}
            store.note(connection, course.name, title=form.title, services=here.services | offered)
        else:
            store.add(
                connection,
                store.LinkedCourse(course.name, form.platform, form.context, form.title, form.services),
            )
            text = f"{actor.name} linked {course.name} to {form.title} in {platform}."
            events.record(connection, actor.name, "course linked", text)
        store.save_link(connection, store.Link(course.name, form.link, form.assignment, form.services))

    await worker.db(write)
    return "The link is saved."


async def unlink(worker: Worker, actor: Actor, form: Which) -> str:
    course = await own_course(worker, actor, form)

    def write(connection: Connection) -> None:
        store.unlink(connection, course.name)
        events.record(connection, actor.name, "course unlinked", f"{actor.name} unlinked {course.name}.")

    await worker.db(write)
    return "The course is no longer linked. Its students stay, and so do the grades that were sent."


async def sync_roster(worker: Worker, actor: Actor, form: Which) -> str:
    course = await own_course(worker, actor, form)
    if not (linked := await worker.db(store.linked, course=course.name)):
        raise Refusal("The course is not linked.", "Open a link to the hub in the learning platform.")
    draft = await roster.draft_for(worker, course, linked, await roster.students_of(worker, linked))
    await worker.db(courses.note, course.name, draft=draft)
    return IS_A_PREVIEW


async def link_account(worker: Worker, actor: Actor, form: AccountLink) -> str:
    platform, (account,) = _name_of(worker, form), await worker.accounts_of([actor.name])

    def write(connection: Connection) -> None:
        store.link_account(connection, form.platform, form.subject, actor.name, account.uid)
        text = f"The account {actor.name} is now linked to one in {platform}. The page Assignments can undo that."
        events.record(connection, events.GPUDESK, "account linked", text, [actor.name])
        linked = store.linked(connection, platform=form.platform, context=form.context)
        if linked and actor.name not in courses.enrolled(connection, linked.course):
            store.note(connection, linked.course, synced_at=0)

    await worker.db(write)
    return ""


async def unlink_account(worker: Worker, actor: Actor, form: OnPlatform) -> str:
    def write(connection: Connection) -> None:
        store.unlink_account(connection, form.platform, actor.name)
        events.record(
            connection,
            actor.name,
            "account unlinked",
            f"{actor.name} is no longer linked to {form.platform}.",
        )

    await worker.db(write)
    return "The platform can no longer sign you in."
