"""The portal's web server."""

import gc
import os
import secrets
import ssl
from typing import Any

from jupyterhub.log import log_request
from jupyterhub.services.auth import HubOAuth, HubOAuthCallbackHandler
from tornado import httpserver, web

from gpudesk.app.pages import PORTAL as PREFIX
from gpudesk.app.site import Site
from gpudesk.core import deployment, oauth_state
from gpudesk.core.deployment import PORTAL_SERVICE
from gpudesk.core.periodic import Duty, repeat
from gpudesk.rosters import MAX_BYTES
from gpudesk.runtime import hooks
from gpudesk.runtime.adapters import Adapters
from gpudesk_portal import monitoring, status_api
from gpudesk_portal.context import Portal, log
from gpudesk_portal.hub_client import HubClient
from gpudesk_portal.page import templates

TRUST_HUB_SECONDS = 60
# Room for a roster that is too large to be told so. Beyond this the connection is closed.
MAX_BODY_BYTES = 4 * MAX_BYTES
SAMPLES_SECONDS = 60


class FrontDoor(web.RequestHandler):
    def get(self) -> None:
        self.redirect("/hub/home")


def _log_failures(handler: web.RequestHandler) -> None:
    """Open panels ask every few seconds, which would drown the log."""
    if handler.get_status() >= 400:
        log_request(handler)


async def serve(site: Site, adapters: Adapters) -> None:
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
        (f"{PREFIX}oauth_callback", HubOAuthCallbackHandler),
        *status_api.ROUTES,
        *monitoring.ROUTES,
        *(route for routes_of in hooks.ROUTES.of(site) for route in routes_of(site)),
    ]
    as_client = ssl.create_default_context(cafile=hubs)
    as_client.load_cert_chain(certificate, key)
    portal = Portal(site, adapters, HubClient(f"{deployment.hub_url(site)}/hub/api", token, ssl=as_client))
    # Now, so that a missing extra stops the start.
    portal.state(status_api.kubernetes_clients)
    application = web.Application(
        routes,
        portal=portal,
        templates=templates(site),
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
    gc.freeze()
    try:
        await repeat(Duty("save the GPUs' load", portal.save_samples, SAMPLES_SECONDS), portal.clock, log)
    finally:
        server.stop()
