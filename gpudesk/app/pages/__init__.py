"""The frame that the hub's and the portal's pages share, and who sees which link in it."""

from collections.abc import Collection
from pathlib import Path

from gpudesk.app.site import Site
from gpudesk.core.deployment import PORTAL_SERVICE
from gpudesk.policy.records import Records
from gpudesk.runtime import hooks

TEMPLATES = Path(__file__).parent
PORTAL = f"/services/{PORTAL_SERVICE}/"
HELP = "/hub/help/"


def portal_pages(site: Site, user: str, groups: Collection[str], records: Records) -> dict[str, str]:
    """The titles of those that are open to someone, by their address in the portal."""
    return {
        page: title for of in hooks.LINKS.of(site) for page, title in of(site, user, groups, records).items()
    }


def links(site: Site, user: str, groups: Collection[str], records: Records) -> dict[str, str]:
    in_portal = {title: PORTAL + page for page, title in portal_pages(site, user, groups, records).items()}
    return {"Rules": "/hub/rules", **in_portal, "Help": HELP}
