"""People's default accounts from before gpudesk gave them its own. Slurm keeps no record of them."""

from collections.abc import Callable, Collection

from sqlalchemy import Connection

from gpudesk.adapters.slurm import accounting
from gpudesk.adapters.slurm.command import Slurm
from gpudesk.core import database
from gpudesk.core.database import marks
from gpudesk.core.settings.site import BaseSite

MARK = "default accounts"


async def read(site: BaseSite) -> dict[str, str]:
    return await _transact(site, _read)


async def remember(site: BaseSite, slurm: Slurm, cluster: str, users: Collection[str]) -> None:
    """Before a change to theirs. The first that is on record stays."""
    defaults = await accounting.default_accounts(slurm, cluster)
    new = {
        user: defaults[user] for user in users if defaults.get(user) and not site.names.is_own(defaults[user])
    }

    def write(connection: Connection) -> dict[str, str]:
        marks.write(connection, MARK, known := new | _read(connection))
        return known

    if new:
        await _transact(site, write)


def _read(connection: Connection) -> dict[str, str]:
    return marks.read(connection, MARK) or {}


async def _transact(site: BaseSite, work: Callable[[Connection], dict[str, str]]) -> dict[str, str]:
    engine = database.connect(site)
    try:
        return await database.transact(engine, work)
    finally:
        engine.dispose()
