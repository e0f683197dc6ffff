"""What everyone is told: of a maintenance window, or an administrator's announcement."""

from collections.abc import Iterable
from typing import NamedTuple

from gpudesk.core.durations import local
from gpudesk.core.settings.site import BaseSite

AHEAD_SECONDS = 14 * 86400
MOST_NODES_NAMED = 4


class Notice(NamedTuple):
    id: int
    text: str
    start: float
    end: float
    nodes: tuple[str, ...]
    """Empty for an announcement."""

    def words(self, site: BaseSite) -> str:
        if not self.nodes:
            return self.text
        some = ", ".join(self.nodes) if len(self.nodes) <= MOST_NODES_NAMED else f"{len(self.nodes)} nodes"
        where = "" if site.nodes.keys() <= set(self.nodes) else f" of {some}"
        start, end = local(site.zone, self.start), local(site.zone, self.end)
        return (
            f"Maintenance{where} from {start} to {end[-5:] if start[:-5] == end[:-5] else end}: {self.text}"
        )


def shown(notices: Iterable[Notice], now: float) -> list[Notice]:
    return [one for one in notices if one.start - AHEAD_SECONDS <= now < one.end]
