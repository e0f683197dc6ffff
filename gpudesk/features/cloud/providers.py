"""Picks the site's provider: its own commands, or EC2."""

from gpudesk.adapters.slurm import command
from gpudesk.core.errors import Refusal
from gpudesk.features.cloud.provider import Provider, ProviderError
from gpudesk.features.cloud.settings import CloudSite, Commands

CALL_SECONDS = 120


class OwnCommands:
    def __init__(self, commands: Commands, boot_seconds: float) -> None:
        self._commands, self._boot_seconds = commands, boot_seconds

    async def start(self, node: str) -> None:
        await _run([*self._commands.start, node], self._boot_seconds)

    async def stop(self, node: str) -> None:
        await _run([*self._commands.stop, node], CALL_SECONDS)

    async def running(self) -> set[str]:
        return set((await _run(self._commands.running, CALL_SECONDS)).split())


async def _run(arguments: list[str], seconds: float) -> str:
    try:
        return await command.run(*arguments, seconds=seconds)
    except command.NoAnswer as failure:
        raise ProviderError(failure.detail) from None


def provider_for(site: CloudSite) -> Provider:
    assert site.burst
    if site.burst.commands:
        return OwnCommands(site.burst.commands, site.burst.boot_minutes * 60)
    try:
        from gpudesk.features.cloud.ec2 import Ec2
    except ImportError:
        raise Refusal("[burst.ec2] needs boto3.", "Install gpudesk with its extra ec2.") from None
    return Ec2(site.id, site.burst)
