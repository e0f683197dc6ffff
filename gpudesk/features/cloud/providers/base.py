"""What gpudesk needs of whoever starts and stops the instances."""

from typing import Protocol

from gpudesk.core.errors import Unavailable


class ProviderError(Unavailable):
    """The call may have taken effect all the same."""

    def __init__(
        self, detail: str, next_step: str = "Check the provider's settings in [burst], and its own console."
    ) -> None:
        super().__init__(f"The cloud provider failed ({' '.join(detail.split())[:300]}).", next_step)


class Provider(Protocol):
    """Instances go by their node's name."""

    async def start(self, node: str) -> None: ...

    async def check(self) -> None:
        """Raises what a start would, as far as that shows without one."""

    async def stop(self, node: str) -> None:
        """It is no error if the node has no instance."""

    async def running(self) -> set[str]: ...
