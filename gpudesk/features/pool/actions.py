"""Answers the requests to the GPU pool."""

from typing import Annotated

from pydantic import Field

from gpudesk.core.errors import NotAllowed, Refusal
from gpudesk.core.forms import Form, Id, Line
from gpudesk.features.pool import borrowing, store
from gpudesk.features.pool.duties import PoolReconciler
from gpudesk.features.pool.node_warnings import note_on_loan
from gpudesk.features.pool.overview import overview
from gpudesk.features.pool.reconcile import is_home
from gpudesk.features.pool.settings import PoolSite, pool_of
from gpudesk.features.pool.state import Loan
from gpudesk.runtime.worker import Action, Actor, Worker
from gpudesk.runtime.worker_client import Answer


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


async def borrow(worker: Worker, actor: Actor, form: Borrow) -> Answer:
    pool = pool_of(site := PoolSite.of(worker.site))
    name = borrowing.server_for(pool, actor.name, actor.is_admin, form.server)
    server = pool.servers[name]
    user = actor.name if actor.name in server.owners else server.owners[0]
    if not (person := await worker.people.get(user)) or not person.is_active:
        raise Refusal(
            f"{user}, who owns {name}, has no active account.", "Correct its owners in the site file."
        )
    group = site.group_of(person.groups)
    account = (site.groups[group].account or site.names.account_of(group)) if group else ""
    wanted = (form.gpus, form.model, max(1, round(form.hours * 3600)), form.reason)
    loan = Loan(user, account, name, server.device, *wanted, "waiting", worker.clock.time())
    approvers = await worker.people.groups_of_members(pool.approvers or site.admin_groups)
    async with worker.state(PoolReconciler).changing_loans():
        await worker.db(borrowing.borrow, pool, loan, actor.name, set(approvers))
        note = note_on_loan(site, await worker.db(store.read), loan)
    is_asked = loan.state == "asked"
    outcome = "has gone to the approvers" if is_asked else "starts as soon as its GPUs are attached"
    return Answer(200, f"Loan {loan.id} {outcome}. {note}".strip(), loan.id)


async def _decide(worker: Worker, actor: Actor, form: Decision, is_yes: bool) -> Loan:
    pool = pool_of(PoolSite.of(worker.site))
    if not (actor.is_admin or pool.is_approver(actor.groups)):
        raise NotAllowed("Only an approver can decide this.", "Wait for one.")
    async with worker.state(PoolReconciler).changing_loans():
        return await worker.db(borrowing.decide, form.loan, actor.name, is_yes, form.comment)


async def approve(worker: Worker, actor: Actor, form: Decision) -> str:
    return f"You have approved {await _decide(worker, actor, form, is_yes=True)}."


async def deny(worker: Worker, actor: Actor, form: Decision) -> str:
    return f"You have denied {await _decide(worker, actor, form, is_yes=False)}."


async def give_back(worker: Worker, actor: Actor, form: Return) -> Answer:
    pool = pool_of(PoolSite.of(worker.site))
    async with worker.state(PoolReconciler).changing_loans():
        loan = await worker.db(borrowing.give_back, pool, form.loan, actor.name, actor.is_admin)
    return Answer(200, f"Loan {loan.id} is {loan.state}.", loan.id)


async def show(worker: Worker, actor: Actor, form: Form) -> Answer:
    """After a new round, so that it is what the fabric reports now."""
    await worker.state(PoolReconciler).wait_for_round()
    state = await worker.db(store.read, with_finished=True)
    trouble = await worker.db(store.trouble)
    shown = overview(PoolSite.of(worker.site), state, actor.name, actor.groups, actor.is_admin)
    return Answer(200, "", shown | {"trouble": trouble})


async def refuse_while_lent(worker: Worker, node: str) -> None:
    if not (pool := PoolSite.of(worker.site).pool):
        return
    own = [gpu for gpu in (await worker.db(store.read)).gpus.values() if gpu.node == node]
    if any(gpu.is_out and not is_home(pool, gpu) for gpu in own):
        raise Refusal(
            f"{node} is drained because the GPU pool lends a GPU of it.",
            "It is resumed when the GPU is back. The GPU pool page shows where that is.",
        )


ACTIONS = {
    "borrow": Action(borrow, asked_by="commands"),
    "approve-loan": Action(approve),
    "deny-loan": Action(deny),
    "return-loan": Action(give_back, asked_by="commands"),
    "show-pool": Action(show, asked_by="commands"),
}
