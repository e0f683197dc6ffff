"""One person's limits, starts and runs: for themselves, and for admins. Only the hub can read their logs."""

import asyncio
import contextlib
from functools import partial

from tornado import web

from gpudesk.adapters.freeipa.people import Person
from gpudesk.adapters.slurm.launcher_client import Shown
from gpudesk.adapters.slurm.tag import Tag
from gpudesk.core.database import transact
from gpudesk.core.durations import local
from gpudesk.core.errors import Refusal
from gpudesk.features.people import starts
from gpudesk.policy.allowances import allowances
from gpudesk.policy.rules_in_words import rules_for
from gpudesk.runtime.worker_client import ask_worker
from gpudesk_spawner.error_page import as_error_page
from gpudesk_spawner.launch.manager import GROUPS_SECONDS, SNAPSHOT_SECONDS
from gpudesk_spawner.pages.runs import RunsBase

LOG_LINES = 40
STORAGE_SECONDS = 5


class PersonPage(RunsBase):
    @web.authenticated
    async def get(self, name: str = "") -> None:
        manager, own = self.manager, self.current_user.name
        name, page = name.lower() or own, min(self._number("page") or 0, starts.MOST_PER_USER)
        if name != own and not self.current_user.admin:
            raise web.HTTPError(403, "Only an admin may see another person's page.")
        with as_error_page():
            with contextlib.suppress(Refusal):
                await manager.start_log.save()
            history = await transact(manager.engine, starts.of_user, name, page)
            person = await manager.people.get(name, GROUPS_SECONDS)
        if not (person or history):
            raise web.HTTPError(404, "FreeIPA has no such account, and it has never started a notebook.")
        limits, (shown, problem), storage, _ = await asyncio.gather(
            manager.watcher.limits.recent(SNAPSHOT_SECONDS, patience=2),
            self._runs(name),
            self._storage(person),
            manager.read_records(),
        )
        site, groups, records = manager.site, person.groups if person else (), manager.records
        rules = rules_for(site, groups, name, limits, records.exceptions.get(name))
        html = await self.render_template(
            "person.html",
            login=name,
            person=person,
            group=site.group_of(groups),
            offers=manager.offers_for(person).values(),
            rules=[
                rule.words
                for listed in rules.values()
                for rule in listed
                if rule.key.startswith(("groups.", "gpudesk"))
            ],
            allowances=allowances(site, name, groups, records, limits),
            storage=storage,
            starts=history,
            under_way={one.launch.tag.launch: one.state.name for one in manager.notebooks},
            page=page,
            has_older=len(history) == starts.PAGE,
            runs=shown.runs,
            problem=problem,
            chosen=(chosen := self.get_query_argument("log", "")),
            log=await self._log_of(name, chosen, history, shown),
            when=partial(local, site.zone),
        )
        self.finish(html)

    async def _runs(self, name: str) -> tuple[Shown, str]:
        try:
            return await self.manager.launcher.runs(name), ""
        except Refusal as refusal:
            return Shown([], []), str(refusal)

    async def _storage(self, person: Person | None) -> list[int] | None:
        """The bytes used, and the quota."""
        if person and self.manager.site.storage.quotas:
            with contextlib.suppress(TimeoutError):
                answer = await asyncio.wait_for(
                    ask_worker(self.manager.site, "home-usage", {}), STORAGE_SECONDS
                )
                return (answer.result or {}).get(str(person.uid))
        return None

    async def _log_of(self, name: str, chosen: str, history: list[starts.Start], shown: Shown) -> str:
        launcher, text = self.manager.launcher, ""
        try:
            if start := next((one for one in history if one.launch == chosen), None):
                tag = Tag(self.manager.site.id, "notebook", start.launch)
                text = (await launcher.inspect(name, tag, start.job_id if start.job_id.isdigit() else "")).log
            elif any(run.job_id == chosen for run in shown.runs):
                text = (await launcher.read_log(name, chosen, None, None))[1].decode(errors="replace")
        except Refusal as refusal:
            return str(refusal)
        return "\n".join(text.splitlines()[-LOG_LINES:])[-10_000:] or "Its log is empty, or no longer there."
