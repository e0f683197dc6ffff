"""Keeps the old hub's port open for the notebooks that stock batchspawner started without TLS."""

from typing import Any

from tornado import httpserver, routing

from gpudesk.core.clock import Clock

CHECK_SECONDS = 2


def _plain_notebooks(app: Any) -> int:
    spawners = (spawner for user in app.users.values() for spawner in user.spawners.values())
    return sum(
        bool(s.notebook and s.notebook.launch.uid is None and s.server.proto == "http") for s in spawners
    )


async def serve_old_notebooks(app: Any, port: int | None, clock: Clock) -> None:
    """They ask the hub who each visitor is, at the address that they were started with."""
    if not (count := _plain_notebooks(app)):
        return
    if port is None:
        app.log.warning("Set hub.batchspawner_port, or %d of batchspawner's notebooks let nobody in.", count)
        return
    only_api = routing.RuleRouter([routing.Rule(routing.PathMatches("/hub/api.*"), app.tornado_application)])
    server = httpserver.HTTPServer(only_api)
    try:
        server.listen(port, "0.0.0.0")
    except OSError as error:
        app.log.error(
            "Cannot open port %d (%s). Stop the old hub and restart this one.", port, error.strerror
        )
        return
    app.log.warning("Port %d is open without TLS until batchspawner's %d notebooks have ended.", port, count)
    try:
        while _plain_notebooks(app):
            await clock.sleep(CHECK_SECONDS)
    finally:
        server.stop()
    await server.close_all_connections()
    app.log.info("batchspawner's last notebook has ended. Port %d is closed, and all traffic uses TLS.", port)
