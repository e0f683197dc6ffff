import json
import threading
from contextlib import contextmanager

import pytest

from gpudesk_trial.guest import fabric as stand_in
from gpudesk_trial.pool import EXAMPLE, cards_of
from support.in_process import installation


class Fabric:
    """The trial's stand-in for ExpEther Manager, and its pool."""

    def __init__(self, state):
        self._state, self._server = state, stand_in.server(0, state)
        self._takes_requests = True
        self._server.verify_request = lambda *_: self._takes_requests
        self.section = EXAMPLE | {
            "url": f"http://127.0.0.1:{self._server.server_port}/eem",
            "account": "gpudesk",
            "password_file": f"{installation.folder()}/password",
        }
        self._pool = installation.site_of("salzburg", pool=self.section).pool
        login = f"gpudesk:{installation.SERVICE_PASSWORD}"
        state.write_text(json.dumps({"login": login, "cards": cards_of(self._pool)}))
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    @contextmanager
    def down(self):
        self._takes_requests = False
        yield
        self._takes_requests = True

    def places(self):
        """Where each GPU is, by its own record."""
        groups = {card["id"]: card["group_id"] for card in json.loads(self._state.read_text())["cards"]}
        hosts = {groups[device]: name for device, name in self._pool.hosts.items()}
        return {name: hosts.get(groups[gpu.device]) for name, gpu in self._pool.gpus.items()}


@pytest.fixture
def fabric(tmp_path):
    fabric = Fabric(tmp_path / "fabric.json")
    yield fabric
    fabric.close()


@pytest.fixture
def sections(fabric):
    return {"pool": fabric.section}
