"""The portal's web server."""

import asyncio
import gc
import logging
import os
import secrets
import ssl
from typing import Any

from jupyterhub.log import log_request
from jupyterhub.services.auth import HubOAuth, HubOAuthCallbackHandler
from tornado import httpserver, web

from gpudesk import command_socket, database, deployment, oauth_state
from gpudesk.cli.options import LOG_FORMAT
from gpudesk.deployment import PORTAL_SERVICE
from gpudesk.notebook_jobs import CheckedReader
from gpudesk.pages import PORTAL as PREFIX
from gpudesk.rosters import MAX_BYTES
from gpudesk.site import Site
from gpudesk.slurm.existing import watcher_for
from gpudesk.slurm.floor import floor
from gpudesk.slurm.reader import reader_for
from gpudesk.slurm.watcher import Shared
from gpudesk_portal import monitoring, pool_page, report_pages, run_pages
from gpudesk_portal.api import ExtendHandler, MeHandler, ReadingHandler
from gpudesk_portal.cloud_page import CloudPage
from gpudesk_portal.course_pages import ClassPage, CoursesPage
from gpudesk_portal.hub_client import HubClient
from gpudesk_portal.page import templates
from gpudesk_portal.readings import Readings
from gpudesk_portal.team_pages import AuditPage, GrantsPage, MessagesPage, ProjectsPage, TeamPage

TRUST_HUB_SECONDS = 60
# Room for a roster that is too large to be told so. Beyond this the connection is closed.
MAX_BODY_BYTES = 4 * MAX_BYTES
# These serve only for estimates. The cluster page asks for its own, while it is open.
NODES_SECONDS = 120
SAMPLES_SECONDS = 60


class FrontDoor(web.RequestHandler):
    def get(self) -> None:
        self.redirect("/hub/home")


def _log_failures(handler: web.RequestHandler) -> None:
    """Open panels ask every few seconds, which would drown the log."""
    if handler.get_status() >= 400:
        log_request(handler)


def _kubernetes(site: Site) -> dict[str, Any]:
    if not site.kubernetes:
        return {}
    from gpudesk.kubernetes.client import Client

    return {name: Client(site, name, "portal", logging.getLogger("gpudesk")) for name in site.kubernetes}


async def serve(site: Site) -> None:
    logging.basicConfig(level=logging.INFO, format=LOG_FORMAT)
    token = deployment.service_secret(site, "portal", "token")
    key, certificate, trusted = (
        str(deployment.folder_of(site, "portal") / f"tls{end}") for end in (".key", ".crt", "-ca.crt")
    )
    # Notebooks may call the portal, but none may pass for the hub.
    hubs = str(deployment.folder_of(site, "portal") / "hub-ca.crt")
    # JupyterHub's client loads every public authority for each request. The portal needs none of them.
    os.environ.update(SSL_CERT_FILE=hubs, SSL_CERT_DIR=os.devnull)
    hub_oauth = HubOAuth.instance(
        api_token=token,
        api_url=f"{deployment.hub_url(site)}/hub/api",
        base_url=PREFIX,
        oauth_client_id=f"service-{PORTAL_SERVICE}",
        access_scopes={f"access:services!service={PORTAL_SERVICE}"},
        cache_max_age=TRUST_HUB_SECONDS,
        cookie_host_prefix_enabled=site.hub.has_host_cookies,
        keyfile=key,
        certfile=certificate,
        client_ca=hubs,
    )
    oauth_state.keep_tabs_apart(hub_oauth)
    routes: list[Any] = [
        (PREFIX, FrontDoor),
        (f"{PREFIX}api/me", MeHandler),
        (f"{PREFIX}api/jobs/([0-9]{{1,12}})/extend", ExtendHandler),
        *(
            (PREFIX + page.section, page)
            for page in (CloudPage, CoursesPage, ProjectsPage, GrantsPage, TeamPage, MessagesPage, AuditPage)
        ),
        (f"{PREFIX}courses/(?P<name>[a-z0-9-]+)", ClassPage),
        (f"{PREFIX}api/jobs/([0-9]{{1,12}})/reading", ReadingHandler),
        *monitoring.ROUTES,
        *pool_page.routes(site),
        *report_pages.ROUTES,
        *run_pages.ROUTES,
        (f"{PREFIX}oauth_callback", HubOAuthCallbackHandler),
    ]
    engine = database.connect(site)
    reader = CheckedReader(reader_for(site.slurm.reader), engine)
    watcher = watcher_for(site, logging.getLogger("gpudesk"), NODES_SECONDS, reader)
    as_client = ssl.create_default_context(cafile=hubs)
    as_client.load_cert_chain(certificate, key)
    application = web.Application(
        routes,
        site=site,
        watcher=watcher,
        kubernetes=_kubernetes(site),
        database=engine,
        templates=templates(site),
        hub=HubClient(f"{deployment.hub_url(site)}/hub/api", token, ssl=as_client),
        readings=Readings(),
        floor=Shared("nodes' details", floor, logging.getLogger("gpudesk")),
        uploads={},
        asking=set(),
        warnings=(0, []),
        cookie_secret=secrets.token_bytes(32),
        # On / it would hide the hub's cookie of the same name.
        xsrf_cookie_kwargs={"path": PREFIX},
        log_function=_log_failures,
    )
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=trusted)
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_cert_chain(certificate, key)
    server = httpserver.HTTPServer(
        application, ssl_options=context, xheaders=True, max_body_size=MAX_BODY_BYTES
    )
    server.listen(site.hub.portal_port, "0.0.0.0")
    if command_socket.is_needed(site):
        await command_socket.listen(site, application.settings["database"])
    gc.freeze()
    while True:
        await asyncio.sleep(SAMPLES_SECONDS)
        await report_pages.save_samples(application.settings)
