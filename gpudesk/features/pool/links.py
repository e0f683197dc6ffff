"""Who may open which of its pages."""

from collections.abc import Collection

from gpudesk.features.pool.settings import PoolSite
from gpudesk.policy.records import Records


def links(site: PoolSite, user: str, groups: Collection[str], records: Records) -> dict[str, str]:
    pool = site.pool
    is_open = pool and (site.is_admin(groups) or pool.servers_of(user) or pool.is_approver(groups))
    return {"pool": "GPU pool"} if is_open else {}
