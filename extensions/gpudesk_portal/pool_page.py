"""The page on which owners borrow the pool's GPUs, and approvers decide."""

from typing import Any

from gpudesk.database import pool as stored
from gpudesk.pages import PORTAL
from gpudesk.pool import pool_of
from gpudesk.pool.node_notes import note_before_borrowing
from gpudesk.pool.overview import model_name, overview
from gpudesk.site import Site
from gpudesk_portal.page import Page


class PoolPage(Page):
    section, template = "pool", "pool.html"
    actions = ("borrow", "approve-loan", "deny-loan", "return-loan")

    async def facts(self) -> dict[str, Any]:
        site, pool, is_admin = self.site, pool_of(self.site), self.site.is_admin(self.groups)
        books = await self.db(stored.read, with_finished=True)
        models = {gpu.model: model_name(site, gpu.model) for gpu in pool.gpus.values()}
        notes = [
            note_before_borrowing(site, books, model, name if len(models) > 1 else "GPU")
            for model, name in models.items()
        ]
        return overview(site, books, self.name, self.groups, is_admin) | {
            "pool": pool,
            "trouble": await self.db(stored.trouble),
            "servers": list(pool.servers) if is_admin else pool.servers_of(self.name),
            "models": models,
            "node_notes": [note for note in notes if note],
        }


def routes(site: Site) -> list[tuple[str, type[Page]]]:
    return [(PORTAL + PoolPage.section, PoolPage)] if site.pool else []
