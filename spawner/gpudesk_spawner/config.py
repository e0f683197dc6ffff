"""JupyterHub's settings for a site."""

import importlib
import os
import sys
from pathlib import Path
from typing import Any

from jupyterhub.utils import subdomain_hook_idna

from gpudesk.app.pages import PORTAL, TEMPLATES, links
from gpudesk.app.pages.submissions import new_form_id
from gpudesk.app.site import Site
from gpudesk.core import deployment
from gpudesk.core.deployment import PORTAL_SERVICE
from gpudesk.core.durations import in_words
from gpudesk.core.errors import Refusal
from gpudesk.features.kubernetes.settings import KubernetesSite
from gpudesk_spawner import pages
from gpudesk_spawner.authenticator import FreeIpaAuthenticator
from gpudesk_spawner.course_pages import course_of
from gpudesk_spawner.desk import the_desk
from gpudesk_spawner.prepare import internal_tls
from gpudesk_spawner.proxy import SeparateProxy
from gpudesk_spawner.spawner import GpudeskSpawner

ADMIN_SERVICE = "gpudesk-admin"
METRICS_SERVICE = "gpudesk-metrics"
PORTAL_ACCESS = f"access:services!service={PORTAL_SERVICE}"


def configure_hub(c: Any) -> None:
    try:
        _configure(c, the_desk().site)
    except Refusal as refusal:
        print(refusal, file=sys.stderr, flush=True)
        # JupyterHub would bury any exception, SystemExit too, under a traceback.
        os._exit(1)


def _domain_of(name: str, domain: str, kind: str) -> str:
    """The portal is as trusted as the hub, and shares its origin and its menu."""
    return (
        domain
        if (kind, name) == ("service", PORTAL_SERVICE)
        else str(subdomain_hook_idna(name, domain, kind))
    )


def _configure(c: Any, site: Site) -> None:
    def secret(name: str) -> str:
        return deployment.service_secret(site, "hub", name)

    folder = deployment.folder_of(site, "hub")
    hub = c.JupyterHub
    hub.update(internal_tls(site))
    hub.authenticator_class = FreeIpaAuthenticator
    if site.sso:
        from gpudesk_spawner.single_sign_on import SingleSignOnAuthenticator

        # Read here too, where a refusal is shown without a traceback.
        deployment.read_secret(site.sso.secret_file)
        hub.authenticator_class = SingleSignOnAuthenticator
    if site.hub.has_subdomains:
        hub.subdomain_host = site.hub.public_url
        hub.subdomain_hook = _domain_of
        hub.cookie_host_prefix_enabled = site.hub.has_host_cookies
    hub.proxy_class = SeparateProxy
    hub.spawner_class = GpudeskSpawner
    if KubernetesSite.of(site).kubernetes:
        # First, as it says what to install if the extra is missing.
        importlib.import_module("gpudesk.adapters.kubernetes.client")
        from gpudesk_spawner.kubernetes.wrapper import MixedSpawner

        hub.spawner_class = MixedSpawner
    hub.db_url = f"sqlite:///{deployment.hub_database_file(site)}"
    hub.upgrade_db = True
    # JupyterHub's migration runs `alembic` from the PATH.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    hub.cookie_secret_file = str(folder / "cookie-secret")
    hub.bind_url = f"{'https' if site.hub.certificate else 'http'}://{site.hub.listen}"
    hub.hub_bind_url = f"https://0.0.0.0:{site.hub.api_port}"
    hub.hub_connect_url = deployment.hub_url(site)
    hub.template_paths = [str(Path(__file__).parent / "templates"), str(TEMPLATES)]
    hub.template_vars = {
        "site_name": site.name,
        "sso": site.sso,
        "period": site.scheduling.period,
        "form_id": lambda user: new_form_id(),
        "in_words": lambda user: in_words,
        "course_of": lambda user: course_of,
        "unread_messages": lambda user: the_desk().unread_messages,
        "gpudesk_links": lambda user: (
            links(site, user.name, {group.name for group in getattr(user, "groups", ())}, the_desk().records)
            if user
            else {}
        ),
    }
    hub.default_url = pages.after_login
    hub.allow_named_servers = site.hub.named_servers > 0
    hub.named_server_limit_per_user = site.hub.named_servers
    # Slurm has the queue. The hub would count those in it, and turn the next ones away.
    hub.concurrent_spawn_limit = 0
    hub.cleanup_servers = False

    c.ConfigurableHTTPProxy.should_start = False
    c.ConfigurableHTTPProxy.api_url = f"https://127.0.0.1:{site.hub.proxy_api_port}"
    c.ConfigurableHTTPProxy.auth_token = secret("proxy-token")

    portal = {"name": PORTAL_SERVICE, "url": deployment.portal_url(site), "api_token": secret("portal-token")}
    portal["oauth_redirect_uri"] = f"{PORTAL}oauth_callback"
    hub.services = [
        # The hub waits this long for the portal when it starts, and works without it.
        {**portal, "oauth_no_confirm": True, "display": False, "timeout": 1},
        {"name": ADMIN_SERVICE, "api_token": secret("admin-token")},
    ]
    hub.load_roles = [
        {"name": "user", "scopes": ["self", PORTAL_ACCESS]},
        {
            "name": "server",
            "scopes": ["users:activity!user", "access:servers!server", "read:servers!user", PORTAL_ACCESS],
        },
        {"name": "portal", "scopes": ["read:users:shares"], "services": [PORTAL_SERVICE]},
        {"name": "admin", "services": [ADMIN_SERVICE]},
    ]
    if (folder / "metrics-token").exists():
        hub.services.append({"name": METRICS_SERVICE, "api_token": secret("metrics-token")})
        hub.load_roles.append({"name": "metrics", "scopes": ["read:metrics"], "services": [METRICS_SERVICE]})
