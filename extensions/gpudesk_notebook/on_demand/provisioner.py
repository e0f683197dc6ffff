"""Lets Jupyter start, watch, interrupt and end a relay as if it were a kernel's process."""

import signal
from typing import Any

from jupyter_client.provisioning.local_provisioner import LocalProvisioner

from gpudesk_notebook.on_demand.gpu_job import GpuJob
from gpudesk_notebook.on_demand.relay import Relay


class RelayProvisioner(LocalProvisioner):
    job: GpuJob
    relay: Relay | None = None

    @property
    def has_process(self) -> bool:
        return self.relay is not None

    async def launch_kernel(self, cmd: list[str], **options: Any) -> Any:
        self.relay = Relay(self.parent, self.job)
        return self.connection_info

    def get_shutdown_wait_time(self, recommended: float = 5) -> float:
        """Longer than the GPU job takes to kill a kernel that is stuck, or the next one would attach to that."""
        return 6 * recommended

    async def poll(self) -> int | None:
        return None if self.relay and self.relay.is_alive else 0

    async def wait(self) -> int | None:
        await self.kill()
        return 0

    async def send_signal(self, signum: int) -> None:
        if self.relay and signum == signal.SIGINT:
            self.relay.interrupt()

    async def kill(self, restart: bool = False) -> None:
        if self.relay:
            self.relay.close()
            self.relay = None

    async def terminate(self, restart: bool = False) -> None:
        await self.kill()
