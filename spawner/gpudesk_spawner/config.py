"""JupyterHub's settings for a site."""

import importlib
from functools import partial
from pathlib import Path
from typing import Any

from jupyterhub.utils import subdomain_hook_idna

from gpudesk.app.pages import PORTAL, TEMPLATES, Menu, menu, notices_in_words
from gpudesk.app.pages.submissions import new_form_id
from gpudesk.app.site import Site
from gpudesk.core import deployment
from gpudesk.core.deployment import PORTAL_SERVICE
from gpudesk.core.durations import in_words
from gpudesk.features.kubernetes.settings import KubernetesSite
from gpudesk.runtime.adapters import Adapters
from gpudesk_spawner.auth.authenticator import FreeIpaAuthenticator
from gpudesk_spawner.backends.backend import Backend
from gpudesk_spawner.backends.slurm.backend import SlurmBackend
from gpudesk_spawner.backends.slurm.enrolment import JobEnrolment
from gpudesk_spawner.backends.slurm.spawner import GpudeskSpawner
from gpudesk_spawner.launch.certificates import internal_tls
from gpudesk_spawner.launch.enrolment import EnrolmentHandler
from gpudesk_spawner.launch.invitations import colleagues_of
from gpudesk_spawner.launch.manager import NotebookManager
from gpudesk_spawner.launch.on_demand import is_gpu_server
from gpudesk_spawner.launch.saved_state import saved_ending
from gpudesk_spawner.pages.courses import what_is_due
from gpudesk_spawner.pages.login import page_after_login
from gpudesk_spawner.proxy.client import SeparateProxy
from gpudesk_spawner.startup import extend_hub

ADMIN_SERVICE = "gpudesk-admin"
METRICS_SERVICE = "gpudesk-metrics"
PORTAL_ACCESS = f"access:services!service={PORTAL_SERVICE}"


def configure_hub(c: Any, site: Site, adapters: Adapters) -> NotebookManager:
    """The manager starts its work once the hub serves, and the hub's `cleanup` closes it."""
    manager = NotebookManager(site, adapters)
    _configure_server(c.JupyterHub, site)
    _configure_login(c, manager)
    _configure_spawners(c, manager)
    _configure_pages(c.JupyterHub, manager)
    _configure_services(c, site)
    return manager


def _configure_server(hub: Any, site: Site) -> None:
    hub.update(internal_tls(site))
    if site.hub.has_subdomains:
        hub.subdomain_host = site.hub.public_url
        hub.subdomain_hook = _domain_of
        hub.cookie_host_prefix_enabled = site.hub.has_host_cookies
    hub.db_url = f"sqlite:///{deployment.hub_database_file(site)}"
    hub.upgrade_db = True
    hub.cookie_secret_file = str(deployment.folder_of(site, "hub") / "cookie-secret")
    hub.bind_url = f"{'https' if site.hub.certificate else 'http'}://{site.hub.listen}"
    hub.hub_bind_url = f"https://0.0.0.0:{site.hub.api_port}"
    hub.hub_connect_url = deployment.hub_url(site)


def _domain_of(name: str, domain: str, kind: str) -> str:
    """The portal is as trusted as the hub, and shares its origin and its menu."""
    return (
        domain
        if (kind, name) == ("service", PORTAL_SERVICE)
        else str(subdomain_hook_idna(name, domain, kind))
    )


def _configure_login(c: Any, manager: NotebookManager) -> None:
    c.FreeIpaAuthenticator.manager = manager
    c.JupyterHub.authenticator_class = FreeIpaAuthenticator
    if sso := manager.site.sso:
        from gpudesk_spawner.auth.single_sign_on import SingleSignOnAuthenticator

        # Read here too, where a refusal is shown without a traceback.
        deployment.read_secret(sso.secret_file)
        c.JupyterHub.authenticator_class = SingleSignOnAuthenticator


def _configure_spawners(c: Any, manager: NotebookManager) -> None:
    hub, site, slurm = c.JupyterHub, manager.site, SlurmBackend(manager)
    backends: list[Backend] = [slurm]
    enrolments: list[type[EnrolmentHandler]] = [JobEnrolment]
    hub.spawner_class = GpudeskSpawner
    c.Spawner.manager, c.GpudeskSpawner.backend = manager, slurm
    if names := KubernetesSite.of(site).kubernetes:
        # First, as it says what to install if the extra is missing.
        importlib.import_module("gpudesk.adapters.kubernetes.client")
        from gpudesk_spawner.backends.kubernetes.backend import KubernetesBackend
        from gpudesk_spawner.backends.kubernetes.enrolment import PodEnrolment
        from gpudesk_spawner.backends.kubernetes.mixed_spawner import MixedSpawner
        from gpudesk_spawner.backends.kubernetes.quota import PodsForSlurm

        clusters = {name: KubernetesBackend(manager, name) for name in names}
        backends += clusters.values()
        manager.further_duties.append(PodsForSlurm(manager).duty())
        enrolments.append(PodEnrolment)
        hub.spawner_class = MixedSpawner
        c.MixedSpawner.clusters = c.PodSpawner.clusters = clusters
    c.FreeIpaAuthenticator.extend_hub = lambda app: extend_hub(app, manager, backends, enrolments)
    hub.allow_named_servers = site.hub.named_servers > 0
    hub.named_server_limit_per_user = site.hub.named_servers
    # Slurm has the queue. The hub would count those in it, and turn the next ones away.
    hub.concurrent_spawn_limit = 0
    hub.cleanup_servers = False


def _configure_pages(hub: Any, manager: NotebookManager) -> None:
    site = manager.site

    def menu_of(user: Any) -> Menu:
        groups = {group.name for group in getattr(user, "groups", ())}
        return menu(site, user.name, groups, manager.records) if user else {}

    hub.template_paths = [str(Path(__file__).parent / "pages" / "templates"), str(TEMPLATES)]
    # JupyterHub calls each callable with the user, and passes the result on.
    hub.template_vars = {
        "site_name": site.name,
        "sso": site.sso,
        "period": site.scheduling.period,
        "form_id": lambda user: new_form_id(),
        "in_words": lambda user: in_words,
        "course_of": lambda user: manager.course_of,
        "colleagues_of": lambda user: partial(colleagues_of, manager),
        "is_gpu_server": lambda user: is_gpu_server,
        "saved_ending": lambda user: saved_ending,
        "unread_messages": lambda user: manager.unread_messages,
        "gpudesk_menu": menu_of,
        "gpudesk_notices": lambda user: notices_in_words(site, manager.records, manager.clock.time()),
        "look": site.pages,
        "portal": PORTAL,
        "waiting_server": deployment.WAITING_SERVER,
        "what_is_due": lambda user: partial(what_is_due, manager),
    }
    if site.pages.logo:
        hub.logo_file = site.pages.logo
    hub.default_url = page_after_login


def _configure_services(c: Any, site: Site) -> None:
    def secret(name: str) -> str:
        return deployment.service_secret(site, "hub", name)

    hub = c.JupyterHub
    hub.proxy_class = SeparateProxy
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
    if (deployment.folder_of(site, "hub") / "metrics-token").exists():
        hub.services.append({"name": METRICS_SERVICE, "api_token": secret("metrics-token")})
        hub.load_roles.append({"name": "metrics", "scopes": ["read:metrics"], "services": [METRICS_SERVICE]})
