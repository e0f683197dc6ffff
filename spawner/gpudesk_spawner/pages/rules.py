"""The page with a person's rules, where they accept them. It is the hub's, so that it works without the portal."""

from tornado import web

from gpudesk.core.database import acceptances, transact
from gpudesk.core.errors import Refusal
from gpudesk.policy.rules_in_words import rules_for
from gpudesk_spawner.error_page import as_error_page
from gpudesk_spawner.launch.manager import LIMITS_SECONDS
from gpudesk_spawner.pages.base import FormPage


class RulesPage(FormPage):
    @web.authenticated
    async def get(self) -> None:
        await self._draw()

    async def _draw(self, error: str = "") -> None:
        manager, user = self.manager, self.current_user
        with as_error_page():
            to_accept = await manager.rules_to_accept(user.name)
        limits = None
        if manager.site.slurm.has_own_accounts:
            limits = await manager.watcher.limits.recent(LIMITS_SECONDS, patience=1)
        page = await self.render_template(
            "rules.html",
            rules=manager.site.rules,
            sections=rules_for(
                manager.site,
                {group.name for group in user.groups},
                user.name,
                limits,
                manager.records.exceptions.get(user.name),
            ),
            to_accept=to_accept,
            digest=acceptances.digest_of(manager.site.rules.text),
            error=error,
        )
        self.finish(page)

    @web.authenticated
    async def post(self) -> None:
        manager = self.manager
        digest = acceptances.digest_of(manager.site.rules.text)
        try:
            if self.get_body_argument("digest", "") != digest:
                raise Refusal("The rules have changed since you opened them.", "Read them again.")
            await transact(manager.engine, acceptances.accept, self.current_user.name, digest)
        except Refusal as refusal:
            self.set_status(refusal.status)
            await self._draw(str(refusal))
        else:
            self.redirect(self.get_next_url(self.current_user))
