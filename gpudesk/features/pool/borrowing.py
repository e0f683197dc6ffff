"""Borrowing, deciding and returning, under the site's limits. Each is one transaction."""

import copy

from sqlalchemy import Connection

from gpudesk.core import database
from gpudesk.core.database import events
from gpudesk.core.durations import in_words
from gpudesk.core.errors import NotAllowed, Refusal
from gpudesk.core.settings.values import suggest
from gpudesk.core.wording import count
from gpudesk.features.pool import store
from gpudesk.features.pool.settings import Pool
from gpudesk.features.pool.state import OPEN, Loan, PoolState

LOOK = "`gpudesk pool list` and the GPU pool page show where the loans stand."
LOANS_PER_DAY = 50


def server_for(pool: Pool, actor: str, is_admin: bool, named: str) -> str:
    own = pool.servers_of(actor)
    allowed = list(pool.servers) if is_admin else own
    if not allowed:
        raise NotAllowed("You own no server in the GPU pool.", "Ask the administrator to register yours.")
    if named and named not in allowed:
        raise NotAllowed(f'You have no server "{named}" in the GPU pool.', suggest(named, allowed))
    if not named and len(own or allowed) > 1:
        raise Refusal(
            "It is not clear which server is meant.", f"Name one with --server: {', '.join(allowed)}."
        )
    return named or (own or allowed)[0]


def borrow(connection: Connection, pool: Pool, loan: Loan, actor: str, approvers: set[str]) -> None:
    """An admin who borrows for someone else has thereby approved it."""
    loans = store.read(connection, with_finished=True).loans
    own = [each for each in loans.values() if each.user == loan.user]
    has = sum(each.gpus for each in own if each.state in OPEN)
    _check_limits(pool, loan, has)
    if sum(each.since > database.now(connection) - 86400 for each in own) >= LOANS_PER_DAY:
        raise NotAllowed(f"{loan.user} has asked {LOANS_PER_DAY} times in a day.", "Try again tomorrow.")
    if actor == loan.user and pool.needs_approval(has + loan.gpus, loan.seconds / 3600):
        if not loan.reason:
            raise Refusal("This loan needs an approval.", "Give a reason for the approver.")
        loan.state = "asked"
    store.add(connection, loan)
    text = f"{actor} asks for {loan}, for {in_words(loan.seconds)}. {loan.reason}".strip()
    tell = {*loan.people(pool), *(approvers if loan.state == "asked" else ())}
    events.record(connection, actor, "loan asked for", text, tell)


def _check_limits(pool: Pool, loan: Loan, has: int) -> None:
    models = [gpu.model for gpu in pool.gpus.values()]
    if loan.model and loan.model not in models:
        raise Refusal(f'The pool has no model "{loan.model}".', suggest(loan.model, dict.fromkeys(models)))
    if loan.seconds > pool.max_hours * 3600:
        raise NotAllowed(f"A loan lasts {count(pool.max_hours, 'hour')} at most.", "Ask for fewer hours.")
    if has + loan.gpus > pool.max_gpus:
        already = f", and {loan.user} has or waits for {has}" if has else ""
        next_step = "Ask for fewer, or return a loan first." if has else "Ask for fewer."
        raise NotAllowed(
            f"One person may borrow {count(pool.max_gpus, 'GPU')} at a time{already}.", next_step
        )
    if loan.gpus > (there := models.count(loan.model) if loan.model else len(models)):
        raise Refusal(f"The pool has only {count(there, 'such GPU')}.", "Ask for fewer.")


def decide(connection: Connection, number: int, actor: str, is_yes: bool, comment: str) -> Loan:
    state = copy.deepcopy(before := store.read(connection))
    if not (loan := state.loans.get(number)) or loan.state != "asked":
        raise Refusal(f"Loan {number} does not wait for a decision.", LOOK)
    if loan.user == actor:
        raise NotAllowed(
            "Nobody decides their own request.", "Wait for another approver, or an administrator."
        )
    loan.change_state("waiting" if is_yes else "denied", database.now(connection))
    loan.note = f"{actor}: {comment}" if comment and not is_yes else ""
    verb = "approved" if is_yes else "denied"
    state.notify(f"loan {verb}", f"{actor} {verb} {loan}. {comment}".strip(), [loan.user])
    store.save(connection, before, state, actor)
    return loan


def give_back(connection: Connection, pool: Pool, number: int | None, actor: str, is_admin: bool) -> Loan:
    state = copy.deepcopy(before := store.read(connection))
    loan = _to_give_back(pool, state, number, actor, is_admin)
    if loan.state == "lent":
        outcome, text = "returned", f"{actor} returned {loan}. Its GPUs are being detached."
    else:
        outcome, text = "withdrawn", f"{actor} withdrew {loan}."
    loan.change_state(outcome, database.now(connection))
    state.notify(f"loan {loan.state}", text, loan.people(pool))
    store.save(connection, before, state, actor)
    return loan


def _to_give_back(pool: Pool, state: PoolState, number: int | None, actor: str, is_admin: bool) -> Loan:
    allowed = {loan.id: loan for loan in state.in_state(*OPEN) if is_admin or actor in loan.people(pool)}
    if number in allowed:
        return allowed[number]
    if number:
        raise Refusal(f"You have no open loan {number}.", LOOK)
    # Somebody else's work is ended only by its number.
    own = [loan for loan in allowed.values() if loan.user == actor]
    if len(own) == 1:
        return own[0]
    if not allowed:
        raise Refusal("You have no open loan.", LOOK)
    raise Refusal(
        "It is not clear which loan is meant.", f"Give its number: {', '.join(map(str, allowed.values()))}."
    )
