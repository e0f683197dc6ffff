"""What handing a leaver's course, project, data set or home to someone else has in common."""

from typing import Annotated

from pydantic import Field
from sqlalchemy import Connection

from gpudesk.adapters.freeipa.accounts import Account
from gpudesk.adapters.freeipa.people import Person
from gpudesk.core.database import events
from gpudesk.core.errors import Refusal
from gpudesk.core.forms import Form, Title
from gpudesk.runtime.worker import Actor, Worker


class HandOver(Form):
    name: Title
    to: Annotated[Title, Field(title="New owner")]


async def successor(worker: Worker, actor: Actor, form: HandOver, owner: str | None) -> Account:
    """`owner` is None if there is no such thing."""
    actor.require_admin()
    if owner is None:
        raise Refusal(f"There is no {form.name} to hand over.", "Reload the page.")
    (account,) = await worker.accounts_of([form.to.lower()])
    people = await worker.people.get_many([owner, account.name])
    if (old := people[owner]) and old.is_active:
        raise Refusal(f"{owner} can still sign in.", "Disable their account in FreeIPA first.")
    if not ((new := people[account.name]) and new.is_active and worker.site.group_of(new.groups)):
        raise Refusal(f"{account.name} cannot use the cluster.", "Choose someone who can.")
    return account


async def still_owns(worker: Worker, person: Person | None, uid: int) -> bool:
    """Whether a leaver's folder, which belongs to `uid`, is theirs. `person` is None if FreeIPA has no such account.

    The number must then be nobody's. A name that SSSD still has cached cannot be told from a trusted domain's.
    """
    return uid == person.uid if person else await worker.unix_accounts.name_of(uid) == str(uid)


def record(connection: Connection, actor: Actor, what: str, old: str, new: Account) -> str:
    text = f"{actor.name} handed {what} from {old} to {new.name}."
    events.record(connection, actor.name, "handed over", text, tell=[new.name])
    return f"{new.name} now owns {what}."
