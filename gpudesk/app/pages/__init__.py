"""The frame that the hub's and the portal's pages share, and who sees which link in it."""

from collections.abc import Collection
from pathlib import Path

from gpudesk.app.site import Site
from gpudesk.core.deployment import PORTAL_SERVICE
from gpudesk.policy.notices import shown
from gpudesk.policy.records import Records
from gpudesk.runtime import hooks

TEMPLATES = Path(__file__).parent
PORTAL = f"/services/{PORTAL_SERVICE}/"
HELP = "/hub/help/"
SERVED_BY_HUB = ("runs", "applications")
HUB_PAGES = {"Rules": "/hub/rules", "History": "/hub/history", "Token": "/hub/token"}
# A page that is in none of these stands in the menu by itself.
GROUPS = {
    "Work": ("Runs", "Applications", "Data sets", "Projects"),
    "GPUs": ("Cluster", "Usage", "Team", "More GPUs", "GPU pool", "Exceptions", "Rules"),
    "Administer": ("Help desk", "Maintenance", "Leavers", "Servers", "Audit trail", "Cloud", "Own or rent"),
    "Account": ("Messages", "History", "Token"),
}
Menu = dict[str, str | dict[str, str]]


def portal_pages(site: Site, user: str, groups: Collection[str], records: Records) -> dict[str, str]:
    """The titles of those that are open to someone, by their address in the portal."""
    return {
        page: title for of in hooks.LINKS.of(site) for page, title in of(site, user, groups, records).items()
    }


def menu(site: Site, user: str, groups: Collection[str], records: Records) -> Menu:
    """Under each title one address, or a list of them by their titles."""
    open_pages = portal_pages(site, user, groups, records).items()
    pages = {title: ("/hub/" if page in SERVED_BY_HUB else PORTAL) + page for page, title in open_pages}
    pages |= HUB_PAGES | ({"Servers": "/hub/admin"} if site.is_admin(groups) else {})
    found: Menu = {"Home": "/hub/home"}
    grouped = {
        heading: {title: pages.pop(title) for title in titles if title in pages}
        for heading, titles in GROUPS.items()
    }
    return found | pages | {heading: links for heading, links in grouped.items() if links} | {"Help": HELP}


def notices_in_words(site: Site, records: Records, now: float) -> list[str]:
    return [notice.words(site) for notice in shown(records.notices, now)]
