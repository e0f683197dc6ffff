"""Registers, changes, hands over and withdraws data sets."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field
from sqlalchemy import Connection

from gpudesk.adapters.storage.requests import NewOwner
from gpudesk.core.data_sets import PATH_PATTERN, DataSet
from gpudesk.core.database import events
from gpudesk.core.errors import NotAllowed, Refusal
from gpudesk.core.forms import Form, Names, PlainName, Words
from gpudesk.features.datasets import store as data_sets
from gpudesk.features.datasets.duties import SECONDS, DataSetReconciler
from gpudesk.features.datasets.permissions import groups_to_share_with
from gpudesk.runtime.hand_over import HandOver, record, successor
from gpudesk.runtime.worker import Action, Actor, Worker

MAX_PER_OWNER = 50


def _folder(text: str) -> str:
    if not re.fullmatch(PATH_PATTERN, text):
        raise ValueError('Write a whole path that starts with "/", without commas and colons')
    return str(Path(text))


class Which(Form):
    name: PlainName


class New(Which):
    folder: Annotated[str, Field(max_length=500), AfterValidator(_folder)]
    description: Words
    kind: Annotated[str, Field(pattern=r"^([a-z0-9][a-z0-9_.-]{0,39})?$")] = ""
    groups: Annotated[Names, Field(title="Readers")]
    on_premises: bool = False


async def register(worker: Worker, actor: Actor, form: New) -> str:
    """Or changes one of the actor's own."""
    reconciler, records = worker.state(DataSetReconciler), await worker.records()
    allowed = groups_to_share_with(worker.site, actor.name, actor.groups, records)
    if not allowed or not (person := await worker.people.get(actor.name, max_age=SECONDS)):
        raise NotAllowed("You may not register data sets.", "Ask an instructor or the administrator.")
    if not form.groups or not set(form.groups) <= allowed.keys():
        raise NotAllowed(
            "You cannot share with these readers.", f"Choose from: {', '.join(allowed.values())}."
        )
    new = DataSet(
        form.name,
        form.folder,
        form.description,
        form.kind,
        tuple(form.groups),
        actor.name,
        person.uid,
        form.on_premises,
    )
    text = f"{actor.name} shared {new.path} as the data set {new.name} with {', '.join(form.groups)}."

    def write(connection: Connection) -> None:
        data_sets.save(connection, new)
        events.record(connection, actor.name, "data set", text)

    async with reconciler.lock:
        _require_room(new, reconciler.everything(await worker.records()))
        if problem := await reconciler.share(new, records):
            raise Refusal("The folder cannot be shared:", problem)
        await worker.db(write)
    await reconciler.reconcile()
    return f"The data set {new.name} is ready, at /data/{new.name}."


def _require_room(new: DataSet, existing: list[DataSet]) -> None:
    others = [one for one in existing if (one.name, one.path, one.owner) != (new.name, new.path, new.owner)]
    if sum(one.owner == new.owner for one in others) >= MAX_PER_OWNER:
        raise NotAllowed(f"You have {MAX_PER_OWNER} data sets.", "Withdraw one first.")
    for one in others:
        if one.name == new.name:
            raise Refusal(f"There is a data set {new.name} already.", "Choose another name.")
        if Path(one.path).is_relative_to(new.path) or Path(new.path).is_relative_to(one.path):
            raise Refusal(f"{new.path} overlaps the data set {one.name}.", "Give each its own folder.")


async def withdraw(worker: Worker, actor: Actor, form: Which) -> str:
    found = next((one for one in await worker.db(data_sets.read) if one.name == form.name), None)
    if not found or not (actor.is_admin or found.owner == actor.name):
        raise NotAllowed(f"You have registered no data set {form.name}.", "Only its owner can withdraw it.")

    def write(connection: Connection) -> None:
        data_sets.delete(connection, form.name)
        text = f"{actor.name} withdrew the data set {form.name}."
        events.record(connection, actor.name, "data set", text, tell=[found.owner])

    await worker.db(write)
    await worker.state(DataSetReconciler).reconcile()
    return f"The data set {form.name} is withdrawn. Its files stay in {found.path}, closed to all but their owner."


async def hand_over(worker: Worker, actor: Actor, form: HandOver) -> str:
    found = next((one for one in await worker.db(data_sets.read) if one.name == form.name), None)
    new, reconciler = (
        await successor(worker, actor, form, found.owner if found else None),
        worker.state(DataSetReconciler),
    )
    assert found

    def write(connection: Connection) -> str:
        data_sets.save(connection, found._replace(owner=new.name, owner_uid=new.uid))
        return record(connection, actor, f"the data set {found.name}", found.owner, new)

    async with reconciler.lock:
        request = NewOwner(found.name, "shared", found.path, found.owner_uid, new.uid)
        if problem := (await worker.storage.ensure([request]))[0]:
            raise Refusal("The data set is not handed over.", problem)
        done = await worker.db(write)
    await reconciler.reconcile()
    return done


ACTIONS = {
    "hand-over-data-set": Action(hand_over, ("data set {name}",)),
    "register-data-set": Action(register, ("data set {name}",)),
    "withdraw-data-set": Action(withdraw, ("data set {name}",)),
}
