"""The site file's section on the GPU pool."""

from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Annotated

from pydantic import Field

from gpudesk.core.errors import Refusal
from gpudesk.core.settings.site import BaseSite
from gpudesk.core.settings.values import (
    AbsolutePath,
    Count,
    Hours,
    Minutes,
    Mistake,
    Name,
    SecretFile,
    Section,
    SlurmName,
    suggest,
)

DeviceId = Annotated[
    str,
    Field(
        pattern=r"^[A-Za-z0-9:_-]{1,64}$", description='the id that the fabric lists, like "0x8cdf9d911cb8"'
    ),
]
Login = Annotated[
    str, Field(pattern=r"^[a-z0-9_][a-z0-9_.$-]{0,254}$", description="a FreeIPA login, in lower case")
]


class PoolGpu(Section):
    device: DeviceId
    """Its id in the fabric."""
    model: SlurmName
    """Its model, which may name a `[gpus]` table."""
    node: SlurmName | None = None
    """The Slurm node that it serves between loans. Count it in that node's `gpus` too."""


class Server(Section):
    device: DeviceId
    """The id of its ExpEther card."""
    owners: Annotated[list[Login], Field(min_length=1)]
    """Each of them may borrow for the server, and return its loans."""


class PoolApproval(Section):
    approvers: list[Name] = []
    """The FreeIPA groups that decide. Admins always can."""
    above_gpus: Annotated[int, Field(ge=0, le=1_000_000)] = 0
    """A loan needs an approval if it takes a person beyond this many GPUs."""
    above_hours: Hours | None = None
    """A loan also needs one if it lasts longer than this."""


class Pool(Section):
    url: Annotated[
        str,
        Field(
            pattern=r"^https?://[A-Za-z0-9.-]+(:[0-9]{1,5})?(/[A-Za-z0-9._-]+)*/eem/?$",
            description='an address that ends in /eem and holds no password, like "https://eem.example.edu/eem"',
        ),
    ]
    """The address of ExpEther Manager."""
    account: Annotated[str, Field(pattern=r"^[^:\s]{1,100}$", description="a name without colons and spaces")]
    """The login there."""
    password_file: AbsolutePath = "/etc/gpudesk/pool-password"
    """Holds that login's password. Only the worker reads it."""
    ca_file: AbsolutePath | None = None
    """The authority for HTTPS, in place of the system's."""
    max_gpus: Count
    """For each person, over the loans that they have or wait for."""
    max_hours: Hours
    """For each loan."""
    warning_minutes: Minutes = 15
    """How long before a loan's end the server's owners are warned."""
    approval: PoolApproval | None = None
    """Which loans need an approval. Without this table none does, and with an empty one all do."""
    gpus: Annotated[dict[Name, PoolGpu], Field(min_length=1)]
    """One table for each GPU in the pool. Devices that are not listed are never touched."""
    servers: Annotated[dict[Name, Server], Field(min_length=1)]
    """One table for each server that may borrow."""
    nodes: dict[SlurmName, DeviceId] = {}
    """The ExpEther card of each Slurm node that a pool GPU serves."""

    @property
    def approvers(self) -> list[str]:
        return self.approval.approvers if self.approval else []

    @property
    def hosts(self) -> dict[str, str]:
        """The names of the servers and nodes, by their id in the fabric."""
        servers = {server.device: name for name, server in self.servers.items()}
        return servers | {device: name for name, device in self.nodes.items()}

    def servers_of(self, user: str) -> list[str]:
        return [name for name, server in self.servers.items() if user in server.owners]

    def owners_of(self, server: str) -> list[str]:
        return self.servers[server].owners if server in self.servers else []

    def is_approver(self, groups: Collection[str]) -> bool:
        return any(group in groups for group in self.approvers)

    def needs_approval(self, gpus_in_all: int, hours: float) -> bool:
        rule = self.approval
        return bool(rule and (gpus_in_all > rule.above_gpus or hours > (rule.above_hours or hours)))


class PoolSite(BaseSite):
    pool: Pool | None = None
    """The [GPU pool](../administer/pool.md). Without this table, there is none."""

    @property
    def approver_groups(self) -> list[str]:
        return [*super().approver_groups, *(self.pool.approvers if self.pool else ())]

    @property
    def has_gpus_outside_slurm(self) -> bool:
        return bool(self.pool) or super().has_gpus_outside_slurm

    def secret_files(self) -> dict[str, SecretFile]:
        own = {"pool.password_file": SecretFile(Path(self.pool.password_file), "worker")} if self.pool else {}
        return super().secret_files() | own

    def mistakes(self) -> Iterator[Mistake]:
        yield from super().mistakes()
        yield from _mistakes(self)


def _mistakes(site: PoolSite) -> Iterator[Mistake]:
    if not (pool := site.pool):
        return
    devices = [
        *((f"pool.gpus.{name}.device", gpu.device) for name, gpu in pool.gpus.items()),
        *((f"pool.servers.{name}.device", server.device) for name, server in pool.servers.items()),
        *((f"pool.nodes.{name}", device) for name, device in pool.nodes.items()),
    ]
    first_use: dict[str, str] = {}
    for key, device in devices:
        if (first := first_use.setdefault(device.lower(), key)) != key:
            yield Mistake(key, f"{first} has the same id.", "Look its own up in ExpEther Manager.")
    for name in sorted(pool.servers.keys() & site.nodes.keys()):
        yield Mistake(f"pool.servers.{name}", "A Slurm node has this name.", "Choose another.")
    if pool.ca_file and not pool.url.startswith("https:"):
        yield Mistake("pool.ca_file", "pool.url does not use HTTPS.", "Change the address, or take this out.")
    yield from _nodes(site, pool)


def _nodes(site: PoolSite, pool: Pool) -> Iterator[Mistake]:
    for name in pool.nodes:
        if name not in site.nodes:
            yield Mistake(f"pool.nodes.{name}", f"There is no [nodes.{name}].", suggest(name, site.nodes))
    serving = Counter[tuple[str, str]]()
    for name, gpu in pool.gpus.items():
        if gpu.node and gpu.node not in pool.nodes:
            next_step = f'Add {gpu.node} = "ITS ID IN THE FABRIC" to [pool.nodes].'
            yield Mistake(f"pool.gpus.{name}.node", f"[pool.nodes] lacks {gpu.node}.", next_step)
        elif gpu.node and gpu.node in site.nodes:
            serving[gpu.node, gpu.model] += 1
            if serving[gpu.node, gpu.model] > (has := site.nodes[gpu.node].gpus.get(gpu.model, 0)):
                yield Mistake(
                    f"pool.gpus.{name}",
                    f'nodes.{gpu.node}.gpus has {has} of the model "{gpu.model}", and the pool gives it more.',
                    "Count the pool's GPUs there too, or correct the model.",
                )


def pool_of(site: PoolSite) -> Pool:
    if not site.pool:
        raise Refusal(
            "This site has no GPU pool.", "An administrator can add one, as docs/administer/pool.md shows."
        )
    return site.pool
