"""Keeps the homes' quotas in step with the site file. Without quotas, a home is made when it is first needed."""

import contextlib

from gpudesk.adapters import storage
from gpudesk.adapters.freeipa.connection import Unreachable
from gpudesk.core.periodic import Duty
from gpudesk.runtime.wanted_folders import SECONDS, WantedFolders
from gpudesk.runtime.worker import Worker


class Quotas:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._folders = WantedFolders(worker.clock, self._ensure)

    async def reconcile(self) -> None:
        site, applied = self._worker.site, self._worker.applied
        if applied:
            groups = {user: site.group_of(own) for user, own in applied.groups_of.items()}
            await self._folders.reconcile(
                {user: applied.records.rules_of(site, user, g).storage_gb for user, g in groups.items() if g}
            )

    async def _ensure(self, quotas: dict[str, int | None]) -> dict[str, str | None]:
        # SSSD will know the others in a later round.
        accounts = await self._worker.unix_accounts.known(quotas)
        homes = [storage.Home.of(account, quotas[name]) for name, account in accounts.items()]
        problems = dict(zip(accounts, await self._worker.storage.ensure(homes), strict=True))
        # A leaver stays in their groups, and their home may have been handed over.
        with contextlib.suppress(Unreachable):
            people = await self._worker.people.get_many(
                [name for name in problems if problems[name]], SECONDS
            )
            problems |= {name: None for name, person in people.items() if not (person and person.is_active)}
        return problems


def duties(worker: Worker) -> list[Duty]:
    return (
        [Duty("update homes and quotas", Quotas(worker).reconcile, SECONDS)]
        if worker.site.storage.quotas
        else []
    )
