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
from gpudesk.features.pool.loan_timers import move_on, people_of
from gpudesk.features.pool.model import OPEN, Loan, Notice, PoolState
from gpudesk.features.pool.settings import Pool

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
    own = [
        each for each in store.read(connection, with_finished=True).loans.values() if each.user == loan.user
    ]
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
    tell = {*people_of(pool, loan), *(approvers if loan.state == "asked" else ())}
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
    pool_state = copy.deepcopy(before := store.read(connection))
    if not (loan := pool_state.loans.get(number)) or loan.state != "asked":
        raise Refusal(f"Loan {number} does not wait for a decision.", LOOK)
    if loan.user == actor:
        raise NotAllowed(
            "Nobody decides their own request.", "Wait for another approver, or an administrator."
        )
    move_on(loan, "waiting" if is_yes else "denied", database.now(connection))
    verb = "approved" if is_yes else "denied"
    pool_state.notices.append(
        Notice(f"loan {verb}", f"{actor} {verb} {loan}. {comment}".strip(), [loan.user])
    )
    store.save(connection, before, pool_state, actor)
    return loan


def give_back(connection: Connection, pool: Pool, number: int | None, actor: str, is_admin: bool) -> Loan:
    pool_state = copy.deepcopy(before := store.read(connection))
    loan = _to_give_back(pool, pool_state, number, actor, is_admin)
    was_lent = loan.state == "lent"
    move_on(loan, "returned" if was_lent else "withdrawn", database.now(connection))
    text = (
        f"{actor} returned {loan}. Its GPUs are being detached." if was_lent else f"{actor} withdrew {loan}."
    )
    pool_state.notices.append(Notice(f"loan {loan.state}", text, people_of(pool, loan)))
    store.save(connection, before, pool_state, actor)
    return loan


def _to_give_back(pool: Pool, pool_state: PoolState, number: int | None, actor: str, is_admin: bool) -> Loan:
    allowed = {
        loan.id: loan for loan in pool_state.in_state(*OPEN) if is_admin or actor in people_of(pool, loan)
    }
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
