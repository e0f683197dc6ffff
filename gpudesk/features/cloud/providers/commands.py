"""The site's own commands as the provider."""

import shutil

from gpudesk.adapters.slurm import command
from gpudesk.features.cloud.providers.base import ProviderError
from gpudesk.features.cloud.settings import Commands

CALL_SECONDS = 120


class CommandProvider:
    def __init__(self, commands: Commands, boot_seconds: float) -> None:
        self._commands, self._boot_seconds = commands, boot_seconds

    async def start(self, node: str) -> None:
        await _run([*self._commands.start, node], self._boot_seconds)

    async def check(self) -> None:
        if not shutil.which(program := self._commands.start[0]):
            raise ProviderError(f"there is no program {program} that the worker may run")

    async def stop(self, node: str) -> None:
        await _run([*self._commands.stop, node], CALL_SECONDS)

    async def running(self) -> set[str]:
        return set((await _run(self._commands.running, CALL_SECONDS)).split())


async def _run(arguments: list[str], seconds: float) -> str:
    try:
        return await command.run(*arguments, seconds=seconds)
    except command.NoAnswer as failure:
        raise ProviderError(failure.detail) from None
