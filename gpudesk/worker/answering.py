"""Carries out what the portal and the command line have written down, if the one who asks may have it."""

import asyncio
import contextlib
import time
import typing
from collections.abc import Awaitable, Callable
from typing import Any

from gpudesk.database import in_thread, requests
from gpudesk.database.requests import ADMINISTRATOR, Answer, Request
from gpudesk.errors import NotAllowed, Refusal, Unavailable
from gpudesk.worker import (
    approvals,
    bursting,
    classroom,
    courses,
    data_sets,
    labs,
    pool,
    projects,
    reporting,
    rosters,
)
from gpudesk.worker.context import Actor, Worker, log
from gpudesk.worker.extending import Extension, extend

SECONDS = 0.25
ACTIONS: dict[str, Callable[[Worker, Actor, Any], Awaitable[str | Answer]]] = {
    "ask": approvals.ask,
    "approve": approvals.approve,
    "deny": approvals.deny,
    "object": approvals.object_to,
    "give-up": approvals.give_up,
    "create-project": projects.create,
    "add-members": projects.add_members,
    "remove-members": projects.remove_members,
    "close-project": projects.close,
    "create-course": courses.create,
    "change-course": courses.change,
    "preview-roster": rosters.preview,
    "confirm-roster": rosters.confirm,
    "discard-roster": rosters.discard,
    "try-again": rosters.try_again,
    "book-lab": labs.book,
    "cancel-lab": labs.cancel,
    "stop-notebook": classroom.stop,
    "add-hours": classroom.add_hours,
    "reset-password": classroom.reset_password,
    "pack-hand-ins": classroom.pack_hand_ins,
    **reporting.ACTIONS,
    **data_sets.ACTIONS,
    **bursting.ACTIONS,
    **pool.ACTIONS,
}
# These can take long, and change nothing that another request relies on. The pool has a lock of its own.
UNLOCKED = ("preview-roster", "pack-hand-ins", "update-usage", "outside-use", *pool.ACTIONS)
under_way: set[asyncio.Task[None]] = set()


async def take_requests(worker: Worker) -> None:
    while request := await in_thread(requests.take_next, worker.engine):
        task = asyncio.create_task(_answer(worker, request))
        under_way.add(task)
        task.add_done_callback(under_way.discard)


async def _answer(worker: Worker, request: Request) -> None:
    try:
        outcome = await _carry_out(worker, request)
    except Refusal as refusal:
        outcome = Answer(refusal.status, str(refusal))
    except Exception:
        log.exception("Failed on %s for %s", request.action, request.user)
        outcome = Answer(
            500, "The worker failed on this. Tell the administrator, who finds the cause in its log."
        )
    answer = Answer(200, outcome) if isinstance(outcome, str) else outcome
    log.info("%s for %s: %r", request.action, request.user, answer.message)
    # What was done stays done, so its answer waits for a database that is locked.
    give_up_at = time.monotonic() + requests.ANSWER_SECONDS
    while time.monotonic() < give_up_at:
        with contextlib.suppress(Unavailable):
            await in_thread(requests.answer, worker.engine, request.id, answer)
            return
        await asyncio.sleep(SECONDS)
    log.warning("The database did not take the answer to %s for %s", request.action, request.user)


async def _carry_out(worker: Worker, request: Request) -> str | Answer:
    if request.action == "extend":
        # This needs nothing from FreeIPA, and must not wait behind what does.
        return await extend(worker, request.user, Extension.read(request.arguments))
    if not (action := ACTIONS.get(request.action)):
        raise Refusal("The worker does not know this request.", "Ask the administrator to restart it.")
    form = typing.get_type_hints(action)["form"].read(request.arguments)
    actor = await _actor(worker, request.user)
    async with contextlib.nullcontext() if request.action in UNLOCKED else worker.changing:
        return await action(worker, actor, form)


async def _actor(worker: Worker, name: str) -> Actor:
    if name == ADMINISTRATOR:
        return Actor(name, frozenset(), is_admin=True)
    person = await worker.people.get(name)
    if not person or not person.is_active:
        raise NotAllowed("This account is not active.", "Ask the administrator.")
    return Actor(person.name, person.groups, worker.site.is_admin(person.groups))
