"""The menu's link to the applications. Only the hub can submit a job as a user, so the page is the hub's."""

from typing import Any

from tornado import web

from gpudesk.app.pages import PORTAL
from gpudesk.app.site import Site


def routes(site: Site) -> list[Any]:
    return [(f"{PORTAL}applications", web.RedirectHandler, {"url": "/hub/applications", "permanent": False})]
