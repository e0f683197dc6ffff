"""Booking maintenance, announcing something, and calling either off."""

import contextlib
from datetime import datetime
from typing import Annotated

from pydantic import Field, NaiveDatetime
from sqlalchemy import Connection

from gpudesk.adapters.slurm.command import NoAnswer
from gpudesk.core.database import events
from gpudesk.core.durations import local
from gpudesk.core.errors import Refusal
from gpudesk.core.forms import Form, Id, Words
from gpudesk.core.settings.values import suggest
from gpudesk.core.wording import count
from gpudesk.features.notices import duties, store
from gpudesk.policy.notices import Notice
from gpudesk.runtime.worker import Action, Actor, Worker

MOST_DAYS, MOST_NOTICES, MOST_NAMED = 366, 20, 10


class Announcement(Form):
    text: Words
    end: Annotated[NaiveDatetime, Field(title="Until")]


class Window(Form):
    reason: Words
    start: NaiveDatetime
    end: NaiveDatetime
    nodes: Annotated[str, Field(max_length=20_000)] = ""


class Which(Form):
    notice: Id


def _moment(worker: Worker, given: datetime) -> float:
    if abs((given.date() - worker.clock.today(worker.site.zone)).days) > MOST_DAYS:
        raise Refusal(f"{given.date()} is more than a year from today.", "Check the year.")
    return given.replace(tzinfo=worker.site.zone).timestamp()


async def _add(worker: Worker, notice: Notice) -> Notice:
    if notice.end <= max(notice.start, now := worker.clock.time()):
        next_step = f"In {worker.site.time_zone} it is {local(worker.site.zone, now)}. Choose a later end."
        raise Refusal("It would end before it begins.", next_step)
    if len(await worker.db(store.coming)) >= MOST_NOTICES:
        raise Refusal(f"There are {MOST_NOTICES} notices.", "Remove one first.")
    return await worker.db(store.add, notice)


async def announce(worker: Worker, actor: Actor, form: Announcement) -> str:
    actor.require_admin()
    await _add(worker, Notice(0, form.text, worker.clock.time(), _moment(worker, form.end), ()))
    await worker.db(events.record, actor.name, "announcement", f"{actor.name} announced: {form.text}")
    return "It shows on every page and in JupyterLab."


async def book(worker: Worker, actor: Actor, form: Window) -> str:
    actor.require_admin()
    site = worker.site
    nodes = tuple(dict.fromkeys(form.nodes.replace(",", " ").split() or site.nodes))
    if unknown := next((name for name in nodes if name not in site.nodes), None):
        raise Refusal(f"There is no node {unknown[:60]}.", suggest(unknown, site.nodes))
    start = max(_moment(worker, form.start), worker.clock.time())
    notice = await _add(worker, Notice(0, form.reason, start, _moment(worker, form.end), nodes))
    try:
        await duties.reserve(worker, notice)
    except NoAnswer as failure:
        await worker.db(store.delete, notice)
        raise Refusal(
            f"Slurm did not reserve the nodes: {failure.detail}.",
            "Nothing was booked. If gpudesk may not reserve nodes here, use scontrol, and announce it below.",
        ) from None
    courses = (await worker.records()).courses
    labs = [
        (course, lab)
        for course in courses
        for lab in course.labs
        if lab.start < notice.end and notice.start < lab.end and set(lab.nodes) & set(nodes)
    ]
    lost = ", ".join(f"{course.title} at {local(site.zone, lab.start)}" for course, lab in labs[:MOST_NAMED])
    done = notice.words(site) + (lost and f" These labs cannot take place: {lost}.")
    owners = {course.owner for course, _ in labs}
    await worker.db(events.record, actor.name, "maintenance booked", done, tell=owners)
    return f"Booked. {done} {await _what_runs(worker, notice)}".strip()


async def _what_runs(worker: Worker, notice: Notice) -> str:
    said = []
    with contextlib.suppress(Refusal):
        jobs = await duties.jobs_in_the_way(worker, notice)
        others = [job.id for job in jobs if not duties.is_own_notebook(worker, job)]
        if notebooks := len(jobs) - len(others):
            said.append(f"{count(notebooks, 'notebook')} will be saved and ended by then.")
        if others:
            named = ", ".join(others[:MOST_NAMED])
            said.append(
                f"{count(len(others), 'other job')} may run into it, for you to stop on Cluster: {named}."
            )
    return " ".join(said)


async def remove(worker: Worker, actor: Actor, form: Which) -> str:
    actor.require_admin()
    if not (notice := next((one for one in await worker.db(store.coming) if one.id == form.notice), None)):
        raise Refusal("That notice is gone already.", "Nothing more is needed.")

    def write(connection: Connection) -> None:
        store.delete(connection, notice)
        events.record(
            connection, actor.name, "notice ended", f"{actor.name} ended: {notice.words(worker.site)}"
        )

    await worker.db(write)
    if not notice.nodes:
        return "It is removed."
    try:
        await duties.keep_reservations(worker)
    except Refusal as refusal:
        return f"The notice is gone, but its nodes are still reserved. {refusal.cause} gpudesk keeps trying."
    return "It is over, and its nodes take jobs again."


ACTIONS = {
    "book-maintenance": Action(book, (duties.LOCK,)),
    "announce-to-all": Action(announce, (duties.LOCK,)),
    "remove-notice": Action(remove, (duties.LOCK,)),
}
