"""Giving, asking for, deciding and ending exceptions."""

from datetime import date
from typing import Annotated, Any

from pydantic import BeforeValidator, Field
from sqlalchemy import Connection

from gpudesk.core.database import events
from gpudesk.core.durations import local
from gpudesk.core.errors import NotAllowed, Refusal
from gpudesk.core.forms import Form, Id, Line, Title, Words, end_of_day
from gpudesk.core.settings.site import BaseSite
from gpudesk.features.exceptions import choices, store
from gpudesk.features.exceptions.store import ExceptionRow
from gpudesk.policy.offers import offers_for
from gpudesk.policy.records import Extras
from gpudesk.policy.rules_in_words import extras_in_words
from gpudesk.runtime.slurm_accounts import tell_slurm
from gpudesk.runtime.worker import Action, Actor, Worker
from gpudesk.runtime.worker_client import Answer

LOCK = "exceptions"
MOST_REQUESTS = 10
Amount = Annotated[int, BeforeValidator(lambda value: value or 0), Field(ge=0)]


class Wish(Form):
    gpu_hours: Annotated[Amount, Field(le=100_000, title="More GPU hours")] = 0
    storage_gb: Annotated[Amount, Field(le=100_000, title="More storage in GB")] = 0
    max_hours: Annotated[Amount, Field(le=8760, title="Longest run in hours")] = 0
    profile: Line = ""
    last_day: date
    reason: Words


class Whose(Form):
    user: Annotated[Title, Field(title="Person")]


class Gift(Wish, Whose):
    pass


class Which(Form):
    exception: Id
    comment: Line = ""


def words(site: BaseSite, row: ExceptionRow) -> str:
    return f"{extras_in_words(site, row.extras)}, until {local(site.zone, row.ends_at)}"


async def _checked(worker: Worker, user: str, groups: frozenset[str], form: Wish) -> ExceptionRow:
    site = worker.site
    if not (group := site.group_of(groups)):
        raise Refusal(f"{user} is in no group that may use the cluster.", "Add them to one in FreeIPA first.")
    ends_at = end_of_day(site, worker.clock, form.last_day, choices.MOST_DAYS)
    amounts = (form.gpu_hours, form.storage_gb, form.max_hours)
    row = ExceptionRow(0, user, *amounts, form.profile, form.reason, ends_at, "asked", "", False)
    offers = offers_for(site, groups, await worker.records(), user).values()
    is_limited = any(offer.gpu_hours for offer in offers) or bool(form.profile and site.slurm.makes_accounts)
    choices.require_effect(site, user, group, row.extras, is_limited)
    return row


async def give(worker: Worker, actor: Actor, form: Gift) -> str:
    actor.require_admin()
    (account,) = await worker.accounts_of([form.user.lower()])
    row = await _checked(worker, account.name, account.groups, form)
    granted = (one for one in await worker.db(store.unfinished) if one.state == "granted")
    if (row.user, row.extras, row.ends_at) in [(one.user, one.extras, one.ends_at) for one in granted]:
        raise Refusal(f"{row.user} has this very exception already.", "Nothing more is needed.")
    return await _grant(worker, actor, row, "")


async def _grant(worker: Worker, actor: Actor, row: ExceptionRow, comment: str) -> str:
    site = worker.site
    given = f"{row.user} {words(site, row)}.{_small_print(site, row.extras)}"

    def write(connection: Connection) -> None:
        if row.id:
            store.change(connection, row, state="granted", changed_by=actor.name)
        else:
            store.add(connection, row._replace(state="granted", changed_by=actor.name))
        text = f"{actor.name} gave {given} The reason: {row.reason} {comment}"
        events.record(connection, actor.name, "exception granted", text.strip(), tell=[row.user])

    await worker.db(write)
    return await tell_slurm(worker, f"You have given {given}")


def _small_print(site: BaseSite, extras: Extras) -> str:
    if site.slurm.has_own_accounts:
        is_beyond = extras.profiles or extras.max_hours
        return " The limits of the site's own Slurm accounts and partitions still hold." if is_beyond else ""
    accounts = map(site.names.exception_account, extras.profiles)
    return "".join(
        f" That profile has GPU hours of its own, and sbatch needs --account={a}." for a in accounts
    )


async def ask(worker: Worker, actor: Actor, form: Wish) -> str:
    row = await _checked(worker, actor.name, actor.groups, form)
    admins = await worker.people.groups_of_members(worker.site.admin_groups)

    def write(connection: Connection) -> None:
        own = [one.state for one in store.recent(connection) if one.user == actor.name]
        if "asked" in own:
            raise Refusal("You have a request that is not decided yet.", "Withdraw that one first.")
        if own.count("withdrawn") + own.count("denied") >= MOST_REQUESTS:
            raise NotAllowed(
                f"You have asked {MOST_REQUESTS} times lately.", "Ask the administrator in person."
            )
        store.add(connection, row)
        text = f"{actor.name} asks for {words(worker.site, row)}: {form.reason}"
        events.record(connection, actor.name, "exception asked for", text, tell=admins)

    await worker.db(write)
    return "Your request has gone to the administrators."


async def approve(worker: Worker, actor: Actor, form: Which) -> str:
    actor.require_admin()
    return await _grant(worker, actor, await _find(worker, form, "asked"), _comment(form))


async def deny(worker: Worker, actor: Actor, form: Which) -> str:
    actor.require_admin()
    row = await _find(worker, form, "asked")
    await worker.db(end, worker.site, row, actor.name, "denied", _comment(form))
    return "You have denied the request."


async def end_one(worker: Worker, actor: Actor, form: Which) -> str:
    row = await _find(worker, form, *store.OPEN)
    if row.user != actor.name:
        actor.require_admin()
    await worker.db(end, worker.site, row, actor.name, "withdrawn" if row.state == "asked" else "removed")
    return await tell_slurm(worker, "It has ended.")


async def remove(worker: Worker, actor: Actor, form: Whose) -> str:
    actor.require_admin()
    rows = [
        r for r in await worker.db(store.unfinished) if (r.user, r.state) == (form.user.lower(), "granted")
    ]
    if not rows:
        raise Refusal(f"{form.user} has no exception.", "`gpudesk exception list` shows who has.")
    for row in rows:
        await worker.db(end, worker.site, row, actor.name, "removed")
    return await tell_slurm(worker, f"{rows[0].user} has their group's limits again.")


async def list_open(worker: Worker, actor: Actor, form: Form) -> Answer:
    actor.require_admin()
    site = worker.site
    listed: list[dict[str, Any]] = [
        row._asdict()
        | {"gives": extras_in_words(site, row.extras), "until": local(site.zone, row.ends_at)[-16:-6]}
        for row in await worker.db(store.unfinished)
    ]
    return Answer(200, "", listed)


def end(
    connection: Connection, site: BaseSite, row: ExceptionRow, actor: str, state: str, comment: str = ""
) -> None:
    store.change(connection, row, state=state, changed_by=actor)
    what = "exception" if row.state == "granted" else "request"
    then = "Running jobs go on. Waiting ones beyond the usual limits do not start." * (what == "exception")
    how = "has lapsed" if state == "lapsed" else f"was {state} by {actor}"
    text = f"The {what} of {row.user} for {extras_in_words(site, row.extras)} {how}. {comment or then}"
    events.record(connection, actor, f"exception {state}", text.strip(), tell=[row.user])


async def _find(worker: Worker, form: Which, *states: str) -> ExceptionRow:
    row = next((one for one in await worker.db(store.unfinished) if one.id == form.exception), None)
    if not row or row.state not in states or row.ends_at < worker.clock.time():
        raise Refusal(
            "Something else has happened to it meanwhile.", "Reload the page to see where it stands."
        )
    return row


def _comment(form: Which) -> str:
    return form.comment and f"Their comment: {form.comment}"


ACTIONS = {
    "give-exception": Action(give, (LOCK,)),
    "ask-exception": Action(ask, (LOCK,)),
    "approve-exception": Action(approve, (LOCK,)),
    "deny-exception": Action(deny, (LOCK,)),
    "end-exception": Action(end_one, (LOCK,)),
    "remove-exceptions": Action(remove, (LOCK,)),
    "list-exceptions": Action(list_open, writes=False),
}
