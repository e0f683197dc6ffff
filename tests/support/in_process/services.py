"""Starts each service through its real entry point. Each runs in a ServiceThread, and returns once it serves."""

import asyncio
import os
import threading
import time
from contextlib import ExitStack
from types import SimpleNamespace
from unittest import mock

import sqlalchemy as sa
from jupyterhub.app import JupyterHub
from jupyterhub.httpclient import JupyterHubHTTPClient
from jupyterhub.services.auth import HubOAuth
from traitlets.config import Config

from gpudesk.app.pages.submissions import PostsOnce, Submissions
from gpudesk.app.worker.service import work
from gpudesk.core import deployment
from gpudesk.runtime.worker_client import ask_worker
from gpudesk_portal import server as portal_server
from gpudesk_portal.context import Portal
from gpudesk_portal.status_api import ExtendHandler
from gpudesk_spawner.config import configure_hub
from support.in_process import savings


def _forbid_writing(connection, record):
    connection.execute("PRAGMA query_only=1")


class PortalThatOnlyReads(Portal):
    """As its account may, on a real machine."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        threading.current_thread().portal = self
        if not sa.event.contains(self.engine, "connect", _forbid_writing):
            sa.event.listen(self.engine, "connect", _forbid_writing)


def as_fresh_processes(site, clock):
    """What the services keep, or change, for the life of a process lasts only while this is entered."""
    on_the_clock = SimpleNamespace(**vars(time) | {"monotonic": clock.monotonic})
    no_public_authorities = {
        "SSL_CERT_FILE": str(deployment.folder_of(site, "portal") / "hub-ca.crt"),
        "SSL_CERT_DIR": os.devnull,
    }
    with ExitStack() as patches:
        for patch in (
            mock.patch.dict(os.environ, no_public_authorities),
            mock.patch.dict(ExtendHandler._just_granted, clear=True),
            mock.patch.object(PostsOnce, "submissions", Submissions()),
            mock.patch.object(portal_server, "Portal", PortalThatOnlyReads),
            # For how long JupyterHub trusts what it knows of a user.
            mock.patch("jupyterhub.handlers.base.time", on_the_clock),
            mock.patch("jupyterhub.services.auth.time", on_the_clock),
            *savings.patches(),
        ):
            patches.enter_context(patch)
        return patches.pop_all()


async def _until(service, is_ready):
    while not service.done() and not await is_ready():  # noqa: ASYNC110
        await asyncio.sleep(0.002)
    if service.done():
        service.result()


def _await_first_rounds(clock):
    clock.expect_to_sleep(task for task in asyncio.all_tasks() if task.get_coro().__name__ == "repeat")


async def start_worker(cluster):
    async def answers():
        return (await ask_worker(cluster.site, "check-database", {})).status == 200

    await _until(asyncio.create_task(work(cluster.site, cluster.adapters)), answers)
    _await_first_rounds(cluster.clock)


async def start_portal(cluster):
    on_stop = threading.current_thread().on_stop
    on_stop.callback(HubOAuth.clear_instance)
    on_stop.push_async_callback(_close_http_client)
    # It waits for nothing before it listens.
    service = asyncio.create_task(portal_server.serve(cluster.site, cluster.adapters))
    await asyncio.sleep(0)
    if service.done():
        service.result()
    cluster.portal = threading.current_thread().portal


async def _close_http_client():
    if client := JupyterHubHTTPClient._loop_instances.get(asyncio.get_running_loop()):
        await client.close()


async def start_hub(cluster):
    config, on_stop = Config(), threading.current_thread().on_stop
    manager = configure_hub(config, cluster.site, cluster.adapters)
    config.JupyterHub.update(
        proxy_class=cluster.proxy.class_for_hub(),
        upgrade_db=False,
    )
    config.merge(Config(cluster.hub_config))
    on_stop.callback(JupyterHub.clear_instance)
    app = JupyterHub.instance(config=config, classes=[])
    app.init_signal = app.load_config_file = lambda *_: None
    await app.initialize([])
    on_stop.callback(app.db.bind.dispose)
    on_stop.callback(app.db.close)
    await app.start()
    await asyncio.sleep(0)
    on_stop.push_async_callback(app.cleanup)
    for stoppable in (app.metrics_collector, *app._periodic_callbacks.values()):
        on_stop.callback(stoppable.stop)
    cluster.jupyterhub, cluster.manager = app, manager
    await asyncio.sleep(0)
    _await_first_rounds(cluster.clock)


START = {"worker": start_worker, "portal": start_portal, "hub": start_hub}
