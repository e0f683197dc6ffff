"""Decides who is asking, and hands their request to its feature's action when it is that request's turn."""

import asyncio
import contextlib
import typing
from collections.abc import Awaitable, Callable, Collection
from typing import Any

from pydantic import BaseModel, Field

from gpudesk.core import database
from gpudesk.core.database.events import ADMINISTRATOR, GPUDESK
from gpudesk.core.errors import NotAllowed, Refusal, Unavailable
from gpudesk.core.forms import Form
from gpudesk.runtime import hooks
from gpudesk.runtime.worker import Action, Actor, Worker, log
from gpudesk.runtime.worker_client import Answer

ROOT = 0
DROPPED = Answer(408, "Nothing was changed, because the one who asked had stopped waiting. Try again.")


class Request(BaseModel):
    action: str = Field(pattern=r"^[a-z-]{1,32}$")
    arguments: dict[str, Any]
    user: str = Field("", max_length=255)


async def check_database(worker: Worker, actor: Actor, form: Form) -> Answer:
    """For the portal's health route: the portal itself may not write."""
    with contextlib.suppress(Unavailable):
        await worker.db(database.try_writing)
        return Answer(200, "", True)
    return Answer(200, "", False)


class Dispatcher:
    def __init__(self, worker: Worker, service_uids: Collection[int]) -> None:
        self._worker, self._service_uids = worker, service_uids
        self._actions = {"check-database": Action(check_database, asked_by="services", writes=False)}
        for actions in hooks.ACTIONS.of(worker.site):
            assert self._actions.keys().isdisjoint(actions)
            self._actions |= actions

    def is_trusted(self, uid: int) -> bool:
        """To say who has signed in. What that person may do is for FreeIPA to say."""
        return uid == ROOT or uid in self._service_uids

    async def answer(
        self, uid: int, request: Request, is_still_wanted: Callable[[], Awaitable[bool]]
    ) -> Answer:
        who = request.user or f"uid {uid}"
        try:
            outcome = await self._carry_out(uid, request, is_still_wanted)
        except Refusal as refusal:
            outcome = Answer(refusal.status, str(refusal))
        except Exception:
            log.exception("Failed on %s for %r", request.action, who)
            outcome = Answer(
                500, "The worker failed on this. Tell the administrator, who finds the cause in its log."
            )
        answer = Answer(200, outcome) if isinstance(outcome, str) else outcome
        if answer.message:
            log.info("%s for %r: %r", request.action, who, answer.message)
        return answer

    async def _carry_out(
        self, uid: int, request: Request, is_still_wanted: Callable[[], Awaitable[bool]]
    ) -> str | Answer:
        if not (action := self._actions.get(request.action)):
            raise Refusal("The worker does not know this request.", "Ask the administrator to restart it.")
        asked_at = self._worker.clock.time()
        form = typing.get_type_hints(action.run)["form"].read(request.arguments)
        actor = (await self._actor(uid, request.user, action))._replace(asked_at=asked_at)
        async with contextlib.AsyncExitStack() as held:
            for lock in action.locks:
                await held.enter_async_context(self._worker.lock(lock.format_map(vars(form))))
            if action.writes:
                try:
                    await self._worker.db(database.try_writing)
                except Unavailable as problem:
                    return Answer(problem.status, f"Nothing was changed. {problem}")
            return await action.run(self._worker, actor, form) if await is_still_wanted() else DROPPED

    async def _actor(self, uid: int, user: str, action: Action) -> Actor:
        if not self.is_trusted(uid):
            if user or action.asked_by != "commands":
                raise NotAllowed("A command of yours cannot ask for this.", "Use its page in the browser.")
            try:
                user = (await asyncio.to_thread(self._worker.unix_accounts.by_uid, uid)).pw_name
            except KeyError:
                raise Unavailable(
                    "This machine cannot look your account up.", "Tell the administrator."
                ) from None
        elif action.asked_by == "services":
            return Actor(GPUDESK, frozenset(), is_admin=False)
        elif not user:
            if uid != ROOT:
                raise NotAllowed("A service can ask for this only in a user's name.", "Name the user.")
            return Actor(ADMINISTRATOR, frozenset(), is_admin=True)
        if not action.needs_groups:
            return Actor(user, frozenset(), is_admin=False)
        person = await self._worker.people.get(user)
        if not person or not person.is_active:
            raise NotAllowed("This account is not active.", "Ask the administrator.")
        return Actor(person.name, person.groups, self._worker.site.is_admin(person.groups))
