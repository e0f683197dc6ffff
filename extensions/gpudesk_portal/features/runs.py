"""The menu's links to runs and applications. Only the hub can act as a user, so the pages are the hub's."""

from typing import Any

from tornado import web

from gpudesk.app.pages import PORTAL
from gpudesk.app.site import Site


def routes(site: Site) -> list[Any]:
    return [(f"{PORTAL}(runs|applications)", web.RedirectHandler, {"url": "/hub/{0}", "permanent": False})]
