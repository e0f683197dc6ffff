"""Keeps the data sets' permissions in step, and publishes them with the records."""

import asyncio
import os
from typing import Any

from gpudesk.adapters.freeipa.worker_role import GROUP_PREFIXES
from gpudesk.adapters.storage.requests import PUBLISHED, DataFolder, Publication
from gpudesk.core.data_sets import DataSet
from gpudesk.core.errors import Refusal, Unavailable
from gpudesk.core.periodic import Duty, Pause
from gpudesk.core.settings.site import BaseSite
from gpudesk.core.shared_folder import read_shared
from gpudesk.policy.records import Records
from gpudesk.runtime.published import Published, published
from gpudesk.runtime.worker import Worker, log

SECONDS = 5
RECHECK_SECONDS = 600
REFUSED_SECONDS = 60


class DataSetReconciler:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self.lock = asyncio.Lock()
        self._problems: dict[tuple[Any, ...], str] = {}
        self._checked_at, self._refused = self._worker.clock.monotonic(), ""

    def everything(self, records: Records) -> list[DataSet]:
        """The site's hide any of the same name. A course or project that has closed reads no more."""
        site = self._worker.site
        found = {}
        for one in records.data_sets:
            still = [g for g in one.groups or () if g in site.groups or g in records.open_groups]
            found[one.name] = one._replace(groups=tuple(still))
        found |= {one.name: one for one in site.data_sets()}
        return sorted(found.values())

    async def reconcile(self) -> None:
        async with self.lock:
            if self._worker.clock.monotonic() - self._checked_at > RECHECK_SECONDS:
                self._problems, self._checked_at = {}, self._worker.clock.monotonic()
            site, records = self._worker.site, await self._worker.records()
            before, wanted = await read_shared(published, site), self.everything(records)
            _refuse_another_hubs(site, before)
            kept = {(one.name, one.path) for one in wanted}
            withdrawals = [
                DataFolder(old.name, old.path, old.owner_uid, [], [], is_withdrawn=True)
                for old in before.data_sets
                if (old.name, old.path) not in kept
            ]
            await self._require(*withdrawals)
            checked = [one._replace(problem=await self._problem_of(one, records)) for one in wanted]
            now = Published.of(site, checked, records)
            # A site need not have a shared folder.
            is_needed = any((now.data_sets, now.projects, now.courses, now.grants, now.exceptions))
            if now != before and (is_needed or await read_shared(os.path.isdir, site.storage.shared)):
                await self._require(Publication(now.model_dump_json()))

    async def follow(self) -> Pause | None:
        """Less often while the helper says no, as it does for good where root is squashed."""
        try:
            await self.reconcile()
        except Unavailable:
            raise
        except Refusal as refusal:
            is_new, self._refused = refusal.cause != self._refused, refusal.cause
            if is_new:
                raise
            return Pause(REFUSED_SECONDS)
        self._refused = ""
        return None

    async def _require(self, *requests: DataFolder | Publication) -> None:
        if problems := list(filter(None, await self._worker.storage.ensure(requests))):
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
                    gids.append(await asyncio.to_thread(self._worker.unix_accounts.gid_of, group))
            except KeyError:
                return f"There is no POSIX group {group}. Ask the administrator to make it one in FreeIPA."
        uids = [account.uid for account in (await freeipa.accounts(self._members(data_set))).values()]
        folder = DataFolder(
            data_set.name, data_set.path, data_set.owner_uid, None if data_set.groups is None else gids, uids
        )
        return (await self._worker.storage.ensure([folder]))[0] or ""


def _refuse_another_hubs(site: BaseSite, there: Published) -> None:
    """Each would withdraw the other's data sets. A hub keeps its id or its host when the other changes."""
    other, host = there.site.get("id"), there.site.get("hub", {}).get("host")
    if there.site and other != site.id and host != site.hub.host:
        raise Refusal(
            f"{site.storage.shared} belongs to the hub {other} on {host}, so no data sets are shared from here.",
            f"Give this hub a storage.shared of its own. If that hub is gone, delete {PUBLISHED} there.",
        )


def duties(worker: Worker) -> list[Duty]:
    return [Duty("update the data sets", worker.state(DataSetReconciler).follow, SECONDS)]
