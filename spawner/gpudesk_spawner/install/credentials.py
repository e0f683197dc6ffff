"""Makes the tokens and certificates that hub, proxy and portal need, and hands each its own."""

import asyncio
import logging
import os
import secrets
from collections.abc import Mapping
from pathlib import Path

from gpudesk.adapters.storage import acl
from gpudesk.app.site import Site
from gpudesk.core import database, deployment
from gpudesk.core.deployment import SERVICES, acting_as, database_file, folder_of
from gpudesk.core.errors import Refusal
from gpudesk.core.files import replacing
from gpudesk_spawner.launch.certificates import Authority, certificate_store, internal_tls


def prepare(site: Site) -> None:
    from jupyterhub.app import JupyterHub

    deployment.require_root()
    os.umask(0o022)
    for service in SERVICES:
        account = deployment.system_account(service)
        folder_of(site, service).parent.mkdir(parents=True, exist_ok=True)
        folder_of(site, service).mkdir(mode=0o700, exist_ok=True)
        os.chown(folder_of(site, service), account.pw_uid, account.pw_gid)

    async def make_authorities() -> None:
        JupyterHub(log_level=logging.WARNING, **internal_tls(site)).init_internal_ssl()

    store = certificate_store(site)
    with acting_as("hub"):
        asyncio.run(make_authorities())
        tokens = {
            name: _token(folder_of(site, "hub") / f"{name}-token")
            for name in ("proxy", "portal", "admin", "metrics")
        }
        # The hub would make it readable for all.
        _touch(deployment.hub_database_file(site), 0o600)
        for_portal = {"token": tokens["portal"], **Authority(store, "hub-ca").issue("portal", site.hub.host)}
        for_portal["metrics-token"] = tokens["metrics"]
        # Not the whole bundle, or a notebook on the hub's machine could pass for the hub.
        for_portal["hub-ca.crt"] = (store / "hub-ca" / "hub-ca.crt").read_text()
        for_proxy = {"token": tokens["proxy"]}
        for side in ("api", "client"):
            name = f"proxy-{side}"
            for_proxy[f"{side}.key"] = (store / name / f"{name}.key").read_text()
            for_proxy[f"{side}.crt"] = (store / name / f"{name}.crt").read_text()
            for_proxy[f"{side}-ca.crt"] = (store / f"{name}-ca_trust.crt").read_text()
    _hand_over(site, "proxy", for_proxy)
    _hand_over(site, "portal", for_portal)
    _prepare_worker(site)


def _prepare_worker(site: Site) -> None:
    worker, folder = deployment.system_account("worker"), folder_of(site, "worker")
    deployment.socket_folder(site).mkdir(exist_ok=True)
    os.chown(deployment.socket_folder(site), worker.pw_uid, worker.pw_gid)
    # The worker's folder holds the database, which the hub and the portal use as well.
    os.chown(folder, -1, deployment.database_group())
    folder.chmod(0o2770)
    _let_portal_only_read(folder)
    if url_file := site.database.url_file:
        with database.failures_as_unavailable():
            database.migrate(database.connect(site))
        for service in deployment.DATABASE_USERS:
            own = service == "portal" and site.database.portal_url_file
            _hand_over(site, service, {database.URL_COPY: deployment.read_secret(own or url_file)})
        return
    with acting_as("worker"), database.failures_as_unavailable():
        _touch(database_file(site), 0o660)
        _let_portal_only_read(database_file(site))
        database.migrate(database.connect(site))


def _let_portal_only_read(path: Path) -> None:
    """An entry for an account counts before those for its groups. New files, such as a journal, inherit it."""
    portal, is_folder = deployment.system_account("portal").pw_uid, path.is_dir()
    rights = acl.for_users([portal], acl.READ if is_folder else acl.READ & ~acl.ENTER)
    wanted = acl.with_mask(acl.of_mode(0o770 if is_folder else 0o660) | rights)
    descriptor = os.open(path, os.O_PATH)
    try:
        for which in (acl.ACCESS, acl.DEFAULT) if is_folder else (acl.ACCESS,):
            acl.write(descriptor, wanted, which)
    except Refusal:
        raise Refusal(
            f"The file system of {path} has no POSIX ACLs, which keep the portal from writing to the database.",
            "Switch them on (on ZFS: acltype=posixacl), and run `gpudesk hub prepare` again.",
        ) from None
    finally:
        os.close(descriptor)


def _touch(path: Path, mode: int) -> None:
    if not path.exists():
        path.touch(mode)
    # Otherwise `hub install` would take the file for changed.
    if path.stat().st_mode & 0o777 != mode:
        path.chmod(mode)


def _token(path: Path) -> str:
    _touch(path, 0o600)
    if not path.read_text():
        path.write_text(secrets.token_hex(32))
    return deployment.read_secret(path)


def _hand_over(site: Site, service: str, files: Mapping[str, str]) -> None:
    """In one step each, as the service may be reading."""
    with acting_as(service):
        for name, content in files.items():
            with replacing(folder_of(site, service) / name, 0o600) as draft:
                draft.write_text(content)
