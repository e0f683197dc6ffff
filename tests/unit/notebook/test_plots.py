"""What a visitor hears when a plotting program is missing or fails."""

import asyncio
import tempfile
import venv

import aiohttp
import pytest

from gpudesk.features.environments import kernels
from gpudesk_notebook import plot_server
from gpudesk_notebook.tools import plots


@pytest.fixture
def own_packages(tmp_path, monkeypatch):
    """Of the user's one environment. The server's own has no packages at all."""
    for name in ("own", "server"):
        venv.create(tmp_path / name, symlinks=True)
    packages = next(tmp_path.glob("own/lib/*/site-packages"))
    (next(tmp_path.glob("server/lib/*/site-packages")) / "gpudesk_notebook").symlink_to(plots.ICON.parent)
    monkeypatch.setattr(plots.sys, "executable", str(tmp_path / "server/bin/python"))
    monkeypatch.setattr(plots.default_python, "command", lambda _: [plots.sys.executable])
    monkeypatch.setattr(kernels, "added", lambda: {"own": kernels.Environment(tmp_path / "own")})
    # A socket's path has to be short.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setenv("GPUDESK_JOB_FOLDER", folder)
        yield packages


async def visit():
    connector = aiohttp.UnixConnector(str(plot_server.socket_of("tensorboard")))
    async with (
        aiohttp.ClientSession(connector=connector) as session,
        session.get("http://localhost") as reply,
    ):
        return reply.status, await reply.text()


def test_a_missing_program_is_explained_and_looked_for_again_on_the_next_visit(own_packages):
    async def visits():
        program = plots.PlotServer("tensorboard")
        program.wait_for_visitor()
        missing = await visit()
        (own_packages / "tensorboard.py").write_text("raise SystemExit('The disk is on fire.')")
        await program._serving
        broken = await visit()
        program.stop()
        return missing, broken

    missing, broken = asyncio.run(visits())
    assert (missing[0], broken[0]) == (503, 503)
    assert "TensorBoard is not installed" in missing[1]
    assert "TensorBoard has stopped" in broken[1]
    assert "The disk is on fire." in broken[1]
