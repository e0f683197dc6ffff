"""The page on which owners borrow the pool's GPUs, and approvers decide."""

from typing import Any

from gpudesk.features.pool import store
from gpudesk.features.pool.node_warnings import note_before_borrowing
from gpudesk.features.pool.overview import model_name, overview
from gpudesk.features.pool.settings import PoolSite, pool_of
from gpudesk_portal.page import Page, routes_of


class PoolPage(Page):
    section, template = "pool", "pool.html"
    actions = ("borrow", "approve-loan", "deny-loan", "return-loan")

    async def facts(self) -> dict[str, Any]:
        site = PoolSite.of(self.site)
        pool, is_admin = pool_of(site), self.site.is_admin(self.groups)
        pool_state = await self.db(store.read, with_finished=True)
        models = {gpu.model: model_name(site, gpu.model) for gpu in pool.gpus.values()}
        notes = [
            note_before_borrowing(site, pool_state, model, name if len(models) > 1 else "GPU")
            for model, name in models.items()
        ]
        return overview(site, pool_state, self.name, self.groups, is_admin) | {
            "pool": pool,
            "trouble": await self.db(store.trouble),
            "servers": list(pool.servers) if is_admin else pool.servers_of(self.name),
            "models": models,
            "node_notes": [note for note in notes if note],
        }


def routes(site: PoolSite) -> list[Any]:
    return routes_of(PoolPage) if site.pool else []
