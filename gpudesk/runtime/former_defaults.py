"""People's default accounts from before gpudesk gave them its own. Slurm keeps no record of them."""

from collections.abc import Collection, Mapping
from typing import Any

from gpudesk.adapters.slurm import accounting
from gpudesk.adapters.slurm.command import Slurm
from gpudesk.core.settings.site import BaseSite

MARK = "default accounts"


async def read(site: BaseSite) -> dict[str, str]:
    return await _on_record_with(site, {})


async def remember(site: BaseSite, slurm: Slurm, cluster: str, users: Collection[str]) -> None:
    """Before a change to theirs. The first that is on record stays."""
    defaults = await accounting.default_accounts(slurm, cluster)
    if new := {user: own for user in users if (own := defaults.get(user)) and not site.names.is_own(own)}:
        await _on_record_with(site, new)


async def _on_record_with(site: BaseSite, new: Mapping[str, str]) -> dict[str, str]:
    # Imported here because SQLAlchemy would slow every command down.
    from gpudesk.core import database
    from gpudesk.core.database import marks

    def add(connection: Any) -> dict[str, str]:
        known = {**new, **(marks.read(connection, MARK) or {})}
        if new:
            marks.write(connection, MARK, known)
        return known

    engine = database.connect(site)
    try:
        return await database.transact(engine, add)
    finally:
        engine.dispose()
