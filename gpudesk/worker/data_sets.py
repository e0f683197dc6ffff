"""Registers data sets, keeps their permissions in step, and publishes them with the records."""

import asyncio
import grp
import os
import re
import time
from collections.abc import Awaitable, Callable
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field
from sqlalchemy import Connection

from gpudesk import storage
from gpudesk.data.sets import PATH_PATTERN, DataSet
from gpudesk.data.sharing import groups_to_share_with
from gpudesk.database import data_sets, events
from gpudesk.database.records import read_records
from gpudesk.directory.role import GROUP_PREFIXES
from gpudesk.errors import NotAllowed, Refusal
from gpudesk.policy.records import Records
from gpudesk.published import Published, published
from gpudesk.shared_folder import read_shared
from gpudesk.storage.requests import DataFolder, Publication
from gpudesk.worker.context import Actor, Worker, log, repeat
from gpudesk.worker.forms import Form, Names, PlainName, Words

SECONDS = 5
RECHECK_SECONDS = 600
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
    groups: Names
    on_premises: bool = False


class Keeper:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self.lock = asyncio.Lock()
        self._problems: dict[tuple[Any, ...], str] = {}
        self._checked_at = time.monotonic()

    async def everything(self, records: Records) -> list[DataSet]:
        """The site's hide any of the same name. A course or project that has closed reads no more."""
        site = self._worker.site
        found = {}
        for one in await self._worker.db(data_sets.read):
            still = [g for g in one.groups or () if g in site.groups or g in records.open_groups]
            found[one.name] = one._replace(groups=tuple(still))
        for name, entry in site.data.items():
            groups = tuple(entry.groups) if entry.groups else None
            found[name] = DataSet(
                name, entry.path, entry.description, entry.kind or "", groups, on_premises=entry.on_premises
            )
        return sorted(found.values())

    async def bring_in_step(self) -> None:
        async with self.lock:
            if time.monotonic() - self._checked_at > RECHECK_SECONDS:
                self._problems, self._checked_at = {}, time.monotonic()
            records = await self._worker.db(read_records)
            before, wanted = (
                await read_shared(published, self._worker.site),
                await self.everything(records),
            )
            kept = {(one.name, one.path) for one in wanted}
            withdrawals = [
                DataFolder(old.name, old.path, old.owner_uid, [], [], is_withdrawn=True)
                for old in before.data_sets
                if (old.name, old.path) not in kept
            ]
            await self._require(*withdrawals)
            checked = [one._replace(problem=await self._problem_of(one, records)) for one in wanted]
            if (now := Published.of(checked, records)) != before:
                await self._require(Publication(now.model_dump_json()))

    async def _require(self, *requests: DataFolder | Publication) -> None:
        if problems := list(filter(None, await storage.ensure(requests))):
            raise Refusal(problems[0], "This is tried again.")

    async def _problem_of(self, data_set: DataSet, records: Records) -> str:
        """The helper is called when something has changed, such as a file server that has come back."""
        state = (data_set, *self._members(data_set), await read_shared(os.path.exists, data_set.path))
        if state not in self._problems:
            self._problems = {s: p for s, p in self._problems.items() if s[0].name != data_set.name}
            self._problems[state] = await self.share(data_set, records)
            if self._problems[state]:
                log.warning("The data set %s: %s", data_set.name, self._problems[state])
        return self._problems[state]

    def _members(self, data_set: DataSet) -> list[str]:
        """Of courses and projects, which SSSD is slow to learn of."""
        fresh = {group for group in data_set.groups or () if group.startswith(GROUP_PREFIXES)}
        groups_of = self._worker.applied.groups_of if self._worker.applied else {}
        return sorted(user for user, own in groups_of.items() if not fresh.isdisjoint(own))

    async def share(self, data_set: DataSet, records: Records) -> str:
        """Returns what is wrong with it."""
        freeipa, gids = self._worker.provisioning, []
        for group in data_set.groups or ():
            try:
                if group in records.groups:
                    gids.append(await freeipa.ensure_group(group))
                else:
                    gids.append((await asyncio.to_thread(grp.getgrnam, group)).gr_gid)
            except KeyError:
                return f"There is no POSIX group {group}. Ask the administrator to make it one in FreeIPA."
        uids = [account.uid for account in (await freeipa.accounts(self._members(data_set))).values()]
        folder = DataFolder(
            data_set.name, data_set.path, data_set.owner_uid, None if data_set.groups is None else gids, uids
        )
        return (await storage.ensure([folder]))[0] or ""


keeper_of = cache(Keeper)


async def register(worker: Worker, actor: Actor, form: New) -> str:
    """Or changes one of the actor's own."""
    keeper, records = keeper_of(worker), await worker.db(read_records)
    allowed = groups_to_share_with(worker.site, actor.name, actor.groups, records)
    if not allowed or not (person := await worker.people.get(actor.name, max_age=SECONDS)):
        raise NotAllowed("You may not register data sets.", "Ask an instructor or the administrator.")
    if not form.groups or not set(form.groups) <= allowed.keys():
        raise NotAllowed("You cannot share with these groups.", f"Choose from: {', '.join(allowed)}.")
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

    async with keeper.lock:
        _require_room(new, await keeper.everything(records))
        if problem := await keeper.share(new, records):
            raise Refusal("The folder cannot be shared:", problem)
        await worker.db(write)
    await keeper.bring_in_step()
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
    await keeper_of(worker).bring_in_step()
    return f"The data set {form.name} is withdrawn. Its files stay in {found.path}, closed to all but their owner."


ACTIONS: dict[str, Callable[[Worker, Actor, Any], Awaitable[str]]] = {
    "register-data-set": register,
    "withdraw-data-set": withdraw,
}


def duties(worker: Worker) -> list[Awaitable[None]]:
    return [repeat(keeper_of(worker).bring_in_step, SECONDS, "update the data sets")]
