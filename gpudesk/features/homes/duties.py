"""Keeps homes and their quotas in step with the site file."""

from gpudesk.adapters import storage
from gpudesk.core.periodic import Backoff, Duty
from gpudesk.runtime.worker import Worker, log

SECONDS = 5
LONGEST_RETRY_SECONDS = 600


class Homes:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._quotas: dict[str, int | None] = {}
        self._failed: set[str] = set()
        # Soon at first, because a folder has no quota until this works.
        self._retry = Backoff(worker.clock, SECONDS, LONGEST_RETRY_SECONDS)

    async def reconcile(self) -> None:
        worker, site = self._worker, self._worker.site
        if not worker.applied:
            return
        groups = {user: site.group_of(own) for user, own in worker.applied.groups_of.items()}
        wanted = {user: site.groups[group].storage_gb for user, group in groups.items() if group}
        self._failed &= wanted.keys()
        due = {name for name, _ in wanted.items() - self._quotas.items()}
        due |= set() if self._retry.is_waiting else self._failed
        # SSSD will know the others in a later round.
        accounts = await worker.unix_accounts.known(due)
        homes = [storage.Home(name, a.pw_uid, a.pw_gid, wanted[name]) for name, a in accounts.items()]
        for home, problem in zip(homes, await worker.storage.ensure(homes), strict=True):
            self._quotas[home.name] = home.quota_gb
            self._failed.discard(home.name)
            if problem:
                log.warning("The folder of %s: %s", home.name, problem)
                self._failed.add(home.name)
        if not self._retry.is_waiting:
            self._retry.note(has_failed=bool(self._failed))


def duties(worker: Worker) -> list[Duty]:
    return (
        [Duty("update homes and quotas", Homes(worker).reconcile, SECONDS)]
        if worker.site.storage.quotas
        else []
    )
