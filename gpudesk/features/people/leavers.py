"""Finds those who cannot sign in any more, and what they still own."""

import asyncio
import contextlib
import os
from collections import defaultdict

from gpudesk.adapters.freeipa.people import Person
from gpudesk.core.errors import Unavailable
from gpudesk.core.forms import Form
from gpudesk.core.shared_folder import read_shared
from gpudesk.runtime.hand_over import still_owns
from gpudesk.runtime.worker import Actor, Worker
from gpudesk.runtime.worker_client import Answer

# FreeIPA takes minutes for thousands, so a large site's answers are kept for a while.
MOST_ASKED_AFRESH, KEPT_SECONDS = 200, 3600
PATIENCE_SECONDS = 15
Found = tuple[dict[str, Person | None], dict[str, os.stat_result]]


def _homes_in(root: str) -> dict[str, os.stat_result]:
    with contextlib.suppress(OSError), os.scandir(root) as listing:
        folders = (entry for entry in listing if entry.is_dir(follow_symlinks=False))
        return {entry.name: entry.stat() for entry in folders if not entry.name.startswith(".")}
    return {}


def _homes_at(paths: dict[str, str]) -> dict[str, os.stat_result]:
    found = {}
    for name, path in paths.items():
        with contextlib.suppress(OSError):
            found[name] = os.lstat(path)
    return found


class HomeOwners:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._search: asyncio.Task[Found] | None = None

    async def find(self) -> Found | None:
        """None while the search is still under way."""
        self._search = search = self._search or asyncio.create_task(self._find())
        await asyncio.wait([search], timeout=PATIENCE_SECONDS)
        if not search.done():
            return None
        self._search = None
        return search.result()

    async def _find(self) -> Found:
        worker = self._worker
        homes = await read_shared(_homes_in, worker.site.storage.homes, PATIENCE_SECONDS)
        names = {*homes, *await worker.people.groups_of_members(worker.site.login_groups)}
        people = await worker.people.get_many(names, KEPT_SECONDS * (len(names) > MOST_ASKED_AFRESH))
        gone = [name for name, person in people.items() if not (person and person.is_active)]
        # Some sites sort their homes into folders.
        paths = {name: account.pw_dir for name, account in (await worker.unix_accounts.known(gone)).items()}
        homes |= await read_shared(_homes_at, paths, PATIENCE_SECONDS)
        return people, {name: homes[name] for name in gone if name in homes}


def _state_of(person: Person | None) -> str:
    return "deleted" if not person else "disabled" if person.disabled else "expired"


async def list_leavers(worker: Worker, actor: Actor, form: Form) -> Answer:
    actor.require_admin()
    records, owned = await worker.records(), defaultdict(list)
    for course in (course for course in records.courses if not course.is_deleted):
        owned[course.owner].append(("course", course.name, course.title))
    for project in records.projects:
        owned[project.owner].append(("project", project.name, project.title))
    for data_set in records.data_sets:
        owned[data_set.owner].append(("data-set", data_set.name, data_set.path))
    people, note = await worker.people.get_many(list(owned)), ""
    try:
        if found := await worker.state(HomeOwners).find():
            people = found[0] | people
            for name, status in found[1].items():
                if await still_owns(worker, people[name], status.st_uid):
                    owned[name].append(("home", name, "Their files"))
        else:
            note = "FreeIPA is still being asked about the homes' owners. Reload in a minute."
    except Unavailable as failure:
        note = f"The homes are missing from this list. {failure.cause}"
    leavers = [
        {"name": name, "state": _state_of(person), "owns": things}
        for name, things in sorted(owned.items())
        if not ((person := people[name]) and person.is_active)
    ]
    # A course's students would push the few with something to decide out of sight.
    return Answer(200, note, sorted(leavers, key=lambda one: owned[str(one["name"])][0][0] == "home"))
