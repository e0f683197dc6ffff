"""Joins gpudesk to a JupyterHub that is starting, and parts them when it stops."""

import gc
from collections.abc import Sequence
from functools import partial
from typing import Any

from prometheus_client import REGISTRY

from gpudesk.app.pages.submissions import Submissions
from gpudesk.core.deployment import WAITING_SERVER
from gpudesk.core.periodic import Duty, repeat
from gpudesk.features.courses.lti.settings import PlatformSite
from gpudesk_spawner import hub_internals
from gpudesk_spawner.auth.lti import Launches
from gpudesk_spawner.backends.backend import Backend
from gpudesk_spawner.backends.slurm.batchspawner_port import serve_old_notebooks
from gpudesk_spawner.launch import access, endings, enrolment, invitations, on_demand
from gpudesk_spawner.launch.manager import NotebookManager
from gpudesk_spawner.pages.routes import ROUTES

# A proxy that restarts has forgotten every route, the hub's own too.
CHECK_ROUTES_SECONDS = 10


def extend_hub(
    app: Any,
    manager: NotebookManager,
    backends: Sequence[Backend],
    enrolments: Sequence[type[enrolment.EnrolmentHandler]],
) -> list[tuple[str, type]]:
    """Call before the hub restores its servers. Returns the routes to add."""
    site = manager.site

    def once_serving() -> None:
        """Every saved notebook is restored by now, or its job would count as an orphan."""
        enrolment.listen(app, manager, enrolments)
        manager.tasks.start(serve_old_notebooks(app, site.hub.batchspawner_port, manager.clock))
        duties = [
            *manager.duties(),
            *(duty for backend in backends for duty in backend.duties()),
            access.duty(manager),
            *([on_demand.duty(app, manager)] if site.on_demand else []),
            Duty("check the proxy's routes", partial(hub_internals.check_routes, app), CHECK_ROUTES_SECONDS),
            *([invitations.duty(app, manager)] if site.courses or site.projects else []),
        ]
        for duty in duties:
            manager.tasks.start(repeat(duty, manager.clock, manager.log))
        # Spares the collector the libraries' objects. Going through them stalls every request.
        gc.freeze()

    async def announce_stop(spawner: Any) -> None:
        if spawner.notebook:
            await spawner.notebook.announce_end(endings.STOPPED)

    REGISTRY.register(manager.metrics)
    manager.on_close.callback(REGISTRY.unregister, manager.metrics)
    hub_internals.define_token_flag()
    hub_internals.leave_servers_out(on_demand.is_gpu_server, WAITING_SERVER)
    hub_internals.log_no_cancelled_requests()
    hub_internals.reuse_tls_context()
    hub_internals.load_single_rows_lazily(app)
    manager.hub_tls = hub_internals.hub_tls(app)
    # Not in the configuration, where an administrator's own `tornado_settings` would replace them.
    app.tornado_settings.update(
        manager=manager,
        submissions=Submissions(),
        launches=Launches(PlatformSite.of(site).lti, manager.clock),
    )
    hub_internals.restore_servers_at_boot(app, once_serving)
    hub_internals.before_route_goes_on_stop(app.proxy, announce_stop)
    hub_internals.before_cleanup(app, manager.close)
    return ROUTES
