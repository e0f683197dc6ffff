"""The page with a person's rules, where they accept them. It is the hub's, so that it works without the portal."""

from tornado import web

from gpudesk.core.database import acceptances, transact
from gpudesk.core.errors import Refusal
from gpudesk.policy.rules_in_words import rules_for
from gpudesk_spawner.desk import LIMITS_SECONDS, the_desk
from gpudesk_spawner.form_page import FormPage
from gpudesk_spawner.refusals import as_error_page


class RulesPage(FormPage):
    @web.authenticated
    async def get(self) -> None:
        await self._draw()

    async def _draw(self, error: str = "") -> None:
        desk, user = the_desk(), self.current_user
        with as_error_page():
            to_accept = await desk.rules_to_accept(user.name)
        limits = None
        if desk.site.slurm.has_own_accounts:
            limits = await desk.watcher.limits.recent(LIMITS_SECONDS, patience=1)
        page = await self.render_template(
            "rules.html",
            rules=desk.site.rules,
            sections=rules_for(desk.site, {group.name for group in user.groups}, user.name, limits),
            to_accept=to_accept,
            digest=acceptances.digest_of(desk.site.rules.text),
            error=error,
        )
        self.finish(page)

    @web.authenticated
    async def post(self) -> None:
        desk = the_desk()
        digest = acceptances.digest_of(desk.site.rules.text)
        try:
            if self.get_body_argument("digest", "") != digest:
                raise Refusal("The rules have changed since you opened them.", "Read them again.")
            await transact(desk.engine, acceptances.accept, self.current_user.name, digest)
        except Refusal as refusal:
            self.set_status(refusal.status)
            await self._draw(str(refusal))
        else:
            self.redirect(self.get_next_url(self.current_user))
