"""Answers the requests to the GPU pool, and runs its rounds. Only the worker talks to the fabric."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Annotated, Any

from pydantic import Field

from gpudesk.database import pool as stored
from gpudesk.database.requests import Answer
from gpudesk.errors import NotAllowed, Refusal
from gpudesk.policy import names
from gpudesk.pool import desk, pool_of
from gpudesk.pool.books import Loan
from gpudesk.pool.expether import ANSWER_SECONDS, expether_of
from gpudesk.pool.keeper import Keeper
from gpudesk.pool.node_notes import note_on_loan
from gpudesk.pool.overview import overview
from gpudesk.pool.sightings import is_home
from gpudesk.worker.context import Actor, Worker, repeat
from gpudesk.worker.forms import Form, Id, Line

BUSY_SECONDS, IDLE_SECONDS, SHORTEST_GAP = 5, 30, 0.2
KEEP_DAYS = 30
is_wanted = asyncio.Event()
changing = asyncio.Lock()
onlookers: list[asyncio.Event] = []


class Borrow(Form):
    server: Line = ""
    gpus: Annotated[int, Field(ge=1, le=1_000_000)]
    hours: Annotated[float, Field(gt=0, le=1_000_000)]
    model: Line = ""
    reason: Line = ""


class Decision(Form):
    loan: Id
    comment: Line = ""


class Return(Form):
    loan: Id | None = None


@contextlib.asynccontextmanager
async def _changing_the_books() -> AsyncIterator[None]:
    async with changing:
        yield
    is_wanted.set()


async def borrow(worker: Worker, actor: Actor, form: Borrow) -> Answer:
    site, pool = worker.site, pool_of(worker.site)
    name = desk.server_for(pool, actor.name, actor.is_admin, form.server)
    server = pool.servers[name]
    user = actor.name if actor.name in server.owners else server.owners[0]
    if not (person := await worker.people.get(user)) or not person.is_active:
        raise Refusal(
            f"{user}, who owns {name}, has no active account.", "Correct its owners in the site file."
        )
    group = site.group_of(person.groups)
    account = (site.groups[group].account or names.account_of(group)) if group else ""
    wish = (form.gpus, form.model, max(1, round(form.hours * 3600)), form.reason)
    loan = Loan(user, account, name, server.device, *wish, "waiting", time.time())
    approvers = await worker.people.groups_of_members(pool.approvers or site.admin_groups)
    async with _changing_the_books():
        await worker.db(desk.borrow, pool, loan, actor.name, set(approvers))
        note = note_on_loan(site, await worker.db(stored.read), loan)
    fate = "has gone to the approvers" if loan.state == "asked" else "starts as soon as its GPUs are attached"
    return Answer(200, f"Loan {loan.id} {fate}. {note}".strip(), loan.id)


async def _decide(worker: Worker, actor: Actor, form: Decision, is_yes: bool) -> Loan:
    pool = pool_of(worker.site)
    if not (actor.is_admin or pool.is_approver(actor.groups)):
        raise NotAllowed("Only an approver can decide this.", "Wait for one.")
    async with _changing_the_books():
        return await worker.db(desk.decide, form.loan, actor.name, is_yes, form.comment)


async def approve(worker: Worker, actor: Actor, form: Decision) -> str:
    return f"You have approved {await _decide(worker, actor, form, is_yes=True)}."


async def deny(worker: Worker, actor: Actor, form: Decision) -> str:
    return f"You have denied {await _decide(worker, actor, form, is_yes=False)}."


async def give_back(worker: Worker, actor: Actor, form: Return) -> Answer:
    async with _changing_the_books():
        loan = await worker.db(desk.give_back, pool_of(worker.site), form.loan, actor.name, actor.is_admin)
    return Answer(200, f"Loan {loan.id} is {loan.state}.", loan.id)


async def show(worker: Worker, actor: Actor, form: Form) -> Answer:
    """After a new round, so that it is what the fabric reports now."""
    pool_of(worker.site)
    onlookers.append(is_done := asyncio.Event())
    is_wanted.set()
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(is_done.wait(), 3 * ANSWER_SECONDS)
    books = await worker.db(stored.read, with_finished=True)
    trouble = await worker.db(stored.trouble)
    return Answer(200, "", overview(worker.site, books, *actor) | {"trouble": trouble})


ACTIONS: dict[str, Callable[[Worker, Actor, Any], Awaitable[str | Answer]]] = {
    "borrow": borrow,
    "approve-loan": approve,
    "deny-loan": deny,
    "return-loan": give_back,
    "show-pool": show,
}


async def refuse_while_lent(worker: Worker, node: str) -> None:
    if not (pool := worker.site.pool):
        return
    own = [gpu for gpu in (await worker.db(stored.read)).gpus.values() if gpu.node == node]
    if any(gpu.is_out and not is_home(pool, gpu) for gpu in own):
        raise Refusal(
            f"{node} is drained because the GPU pool lends a GPU of it.",
            "It is resumed when the GPU is back. The GPU pool page shows where that is.",
        )


async def _round(keeper: Keeper) -> None:
    is_wanted.clear()
    served = onlookers.copy()
    onlookers.clear()
    try:
        outcome = await keeper.round()
    except Exception:
        await asyncio.sleep(BUSY_SECONDS)
        raise
    finally:
        for onlooker in served:
            onlooker.set()
    if not outcome.has_progressed:
        with contextlib.suppress(TimeoutError):
            is_quiet = outcome.is_idle and not outcome.problems
            await asyncio.wait_for(is_wanted.wait(), IDLE_SECONDS if is_quiet else BUSY_SECONDS)
    if outcome.problems:
        raise outcome.problems[0]


def duties(worker: Worker) -> list[Awaitable[None]]:
    site = worker.site
    if not site.pool:
        return []
    admins = partial(worker.people.groups_of_members, site.admin_groups)
    keeper = Keeper(site, site.pool, expether_of(site.pool), worker.db, admins, changing)
    forget = partial(worker.db, stored.forget_loans, min(KEEP_DAYS, site.usage.keep_personal_days))
    return [
        repeat(partial(_round, keeper), SHORTEST_GAP, "keep the GPU pool"),
        repeat(forget, 3600, "forget old loans"),
    ]
