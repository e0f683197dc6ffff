"""Booking and cancelling lab hours, and keeping Slurm's reservations for them."""

import asyncio
from datetime import date, datetime, time

from pydantic import Field
from sqlalchemy import Connection

from gpudesk.adapters.slurm import diagnosis, reservations
from gpudesk.adapters.slurm.command import NoAnswer
from gpudesk.adapters.slurm.reservations import SHOW_RESERVATIONS, Reservation, read_reservations
from gpudesk.core.database import events
from gpudesk.core.deployment import account_of
from gpudesk.core.durations import local
from gpudesk.core.errors import Refusal
from gpudesk.core.wording import count
from gpudesk.features.courses import lab_timetable
from gpudesk.features.courses import store as courses
from gpudesk.features.courses.course_actions import Which, own_course
from gpudesk.policy.choice import EARLY_SECONDS, titles_of
from gpudesk.policy.records import Lab
from gpudesk.runtime.slurm_accounts import reconcile_accounts
from gpudesk.runtime.worker import Actor, Worker, log

SECONDS = 600
WEEK = 7 * 86400
RESERVATIONS_LOCK = "reservations"


class Booking(Which):
    profile: str
    places: int = Field(ge=1)
    day: date
    start: time
    end: time
    weekly: bool = False


class Change(Booking):
    lab: int
    """The start that it has now."""


class Cancellation(Which):
    start: int
    and_later: bool = False


async def book(worker: Worker, actor: Actor, form: Booking) -> str:
    return await _book(worker, actor, form, [])


async def _book(worker: Worker, actor: Actor, form: Booking, replaced: list[Lab]) -> str:
    site, course = worker.site, await own_course(worker, actor, form)
    if (
        site.slurm.parent_account
        and await diagnosis.admin_level(worker.slurm, account_of("worker")) == "None"
    ):
        cause = "On this cluster gpudesk may not reserve nodes, so it cannot book labs."
        raise Refusal(cause, "Ask the cluster's administrators for a reservation.")
    if form.profile not in course.profiles or form.profile not in site.profiles:
        raise Refusal("The course has no such card.", f"Choose from: {titles_of(site, course.profiles)}.")
    today, last_day = (
        datetime.fromtimestamp(moment, site.zone).date() for moment in (worker.clock.time(), course.ends_at)
    )
    if not today <= form.day <= last_day:
        raise Refusal(
            f"{form.day} is not among the course's days.", f"Choose one from {today} to {last_day}."
        )
    times = list(
        lab_timetable.meetings(site, form.day, last_day if form.weekly else form.day, form.start, form.end)
    )
    if times[0][0] < worker.clock.time():
        raise Refusal(
            "That time has passed.", f"In {site.time_zone} it is {local(site.zone, worker.clock.time())}."
        )
    await reconcile_accounts(worker)
    async with worker.lock(RESERVATIONS_LOCK):
        booked = [
            lab
            for lab in await worker.db(courses.labs, worker.clock.time() - WEEK)
            if lab.course == course.name and lab not in replaced
        ]
        for start, end in times:
            if other := next((lab for lab in booked if lab.start < end and start < lab.end), None):
                times_of = f"from {local(site.zone, other.start)} to {local(site.zone, other.end)[-5:]}"
                raise Refusal(f"The course has a lab {times_of} already.", "Cancel that one first.")
        own = [(frozenset(lab.nodes), lab.start, lab.end) for lab in replaced]
        reserved = await worker.slurm.query(SHOW_RESERVATIONS, read_reservations)
        others = [one for one in reserved if (one.nodes, one.start, one.end) not in own]
        new = await _place(worker, form, times, others)
        lab_timetable.check_weekly_hours(site, booked, new)
        await _swap(worker, replaced, new)
        try:
            await _reconcile(worker, strictly=new)
            # A job may have started just before its node was reserved.
            if await _place(worker, form, times, others) != new:
                raise Refusal("A job has just started on the lab's nodes.", "Nothing was booked. Try again.")
        except Refusal:
            await _swap(worker, new, replaced)
            await _reconcile(worker)
            raise
    nodes, first = ", ".join(new[0].nodes), local(site.zone, new[0].start)
    done = f"{count(len(new), 'lab')} of {course.name} on {nodes}, from {first}"
    await worker.db(events.record, actor.name, "lab booked", f"{actor.name} booked {done}.")
    return f"You have booked {done}."


async def change(worker: Worker, actor: Actor, form: Change) -> str:
    course, now = await own_course(worker, actor, form), worker.clock.time()
    old = [
        lab
        for lab in await worker.db(courses.labs, now)
        if (lab.course, lab.start) == (course.name, form.lab)
    ]
    if not old or form.lab - EARLY_SECONDS <= now:
        raise Refusal("That lab is gone, or its notebooks can already start.", "Cancel it, or book another.")
    booked = await _book(worker, actor, form.model_copy(update={"weekly": False}), old)
    return f"{booked} It takes the place of that of {local(worker.site.zone, form.lab)}."


async def _swap(worker: Worker, old: list[Lab], new: list[Lab]) -> None:
    """A reservation is named for its start alone, so one for the same start would pass for the new lab's."""
    for start in {lab.start for lab in old} & {lab.start for lab in new}:
        if (name := worker.site.names.reservation_of(old[0].course, start)) in await reservations.names(
            worker.slurm
        ):
            await reservations.delete(worker.slurm, name)

    def write(connection: Connection) -> None:
        courses.remove_labs(connection, old)
        courses.add_labs(connection, new)

    await worker.db(write)


async def _place(
    worker: Worker, form: Booking, times: list[tuple[int, int]], others: list[Reservation]
) -> list[Lab]:
    site, account = worker.site, worker.site.names.course_account(form.name)
    jobs = [job for job in (await worker.snapshot()).jobs.values() if job.node and job.account != account]
    labs = []
    for start, end in times:
        clashes = {
            node: lab_timetable.clash(site, node, start, end, others, jobs)
            for node in lab_timetable.places_on(site, form.profile)
        }
        labs.append(
            Lab(
                form.name,
                start,
                end,
                form.profile,
                lab_timetable.nodes_for(site, form.profile, form.places, start, clashes),
            )
        )
    return labs


async def cancel(worker: Worker, actor: Actor, form: Cancellation) -> str:
    course, zone = await own_course(worker, actor, form), worker.site.zone

    def is_meant(lab: Lab) -> bool:
        same_slot = (
            len({f"{datetime.fromtimestamp(start, zone):%a %H:%M}" for start in (lab.start, form.start)}) == 1
        )
        return lab.start == form.start or (form.and_later and lab.start > form.start and same_slot)

    coming = [lab for lab in await worker.db(courses.labs, worker.clock.time()) if lab.course == course.name]
    if not any(lab.start == form.start for lab in coming):
        raise Refusal("The course has no such lab to come.", "Look at its labs again.")
    meant = [lab for lab in coming if is_meant(lab)]
    done = f"cancelled {count(len(meant), 'lab')} of {course.name}, from {local(zone, form.start)}."

    def write(connection: Connection) -> None:
        courses.remove_labs(connection, meant)
        events.record(connection, actor.name, "lab cancelled", f"{actor.name} {done}")

    await worker.db(write)
    await keep_reservations(worker)
    return f"You have {done}"


async def keep_reservations(worker: Worker) -> None:
    if worker.site.courses:
        async with worker.lock(RESERVATIONS_LOCK):
            await _reconcile(worker)


async def _reconcile(worker: Worker, strictly: list[Lab] | None = None) -> None:
    records = await worker.records()
    labs = (lab for course in records.courses if course.is_open for lab in course.labs)
    wanted = {worker.site.names.reservation_of(lab.course, lab.start): lab for lab in labs}
    actual = {
        name for name in await reservations.names(worker.slurm) if name.startswith(worker.site.names.labs)
    }
    for name in actual - wanted.keys():
        for attempt in range(20):
            try:
                await reservations.delete(worker.slurm, name)
                break
            except NoAnswer as failure:
                # Its jobs take a moment to end.
                if "in use" not in failure.detail or attempt == 19:
                    log.warning("The reservation %s stays for now: %s", name, failure.detail)
                    break
                await asyncio.sleep(1)
    for name, lab in ((name, lab) for name, lab in wanted.items() if name not in actual):
        slot = Reservation(frozenset(lab.nodes), max(lab.start, int(worker.clock.time())), lab.end)
        try:
            await reservations.create(worker.slurm, name, worker.site.names.course_account(lab.course), slot)
        except NoAnswer as failure:
            if lab in (strictly or []):
                cause = f"Slurm did not reserve {local(worker.site.zone, lab.start)}: {failure.detail}."
                raise Refusal(cause, "Nothing was booked. Choose another time.") from None
            log.warning("Cannot make the reservation %s: %s", name, failure.detail)
