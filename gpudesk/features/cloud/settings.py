"""The site file's section on cloud nodes, and their lines in Slurm's configuration."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated

from pydantic import Field

from gpudesk.core.deployment import CLOUD_STOP
from gpudesk.core.settings.site import BaseSite, CloudNodes
from gpudesk.core.settings.values import (
    AbsolutePath,
    Count,
    Currency,
    Mistake,
    Money,
    Name,
    SecretFile,
    Section,
    Text,
    suggest,
)
from gpudesk.policy.slurm_conf import GPU_WEIGHTS

Command = Annotated[list[Text], Field(min_length=1, max_length=50)]


class Commands(Section):
    start: Command
    """Starts the node whose name is added as the last argument."""
    stop: Command
    """Stops that node. It must succeed for one that is off."""
    running: Command
    """Prints the names of the nodes that are on."""


class Ec2(Section):
    region: Annotated[
        str, Field(pattern=r"^[a-z]+(-[a-z0-9]+)+$", description='a region like "eu-central-1"')
    ]
    """Where the instances run."""
    subnet: Annotated[str, Field(pattern=r"^subnet-[0-9a-f]+$", description='an id like "subnet-0a1b2c3d"')]
    """The subnet that they join."""
    key_id: Text
    """An access key with [these rights](../administer/cloud.md#what-ec2-needs)."""
    secret_file: AbsolutePath = "/etc/gpudesk/ec2-secret"
    """Holds that key's secret. The worker's account must own it, with mode 600."""


class CloudPartition(Section):
    title: Text
    """What users are told that they get."""
    relieves: Name
    """The partition whose waiting jobs may come here. It may have no `leave_one_gpu`, `max_gpus` or best effort."""
    gpu: Name
    """The model of that partition for which these GPUs stand in. Limits and reports count them as that model."""
    nodes: Annotated[list[Name], Field(min_length=1, max_length=200)]
    """Their names, which are not in `[nodes]`."""
    gpus: Count = 1
    """The GPUs of each node."""
    cpus: Count
    """The CPUs of each node."""
    memory_gb: Count
    """The RAM of each node."""
    per_hour: Annotated[float, Field(gt=0, le=1e9)]
    """The price of each node. Of several partitions that fit, the cheapest is taken."""
    launch_template: Text | None = None
    """For EC2. Each start makes a new instance from it, and each stop terminates that."""


class Burst(Section):
    monthly_budget: Money
    """The cap for each calendar month, in the site's time zone."""
    currency: Currency
    """That of the budget and the prices."""
    dry_run: bool = False
    """Decisions are logged, and no job goes."""
    after_minutes: Annotated[float, Field(ge=0, le=1_000_000)] = 30
    """How long a job waits before it goes, unless a point of the policy is picked."""
    policy: AbsolutePath | None = None
    """A file from [`gpudesk burst train`](burst.md). The worker needs NumPy for it."""
    boot_minutes: Annotated[float, Field(ge=0.25, le=120)] = 10
    """A node that has not answered by then has failed."""
    idle_minutes: Annotated[float, Field(ge=0.1, le=1440)] = 5
    """An idle node is powered down after this."""
    commands: Commands | None = None
    """Your own commands as the provider, in place of EC2. Each is a list of arguments."""
    ec2: Ec2 | None = None
    """Amazon EC2 as the provider. It needs the extra `ec2`."""
    partitions: Annotated[dict[Name, CloudPartition], Field(min_length=1)]
    """One table for each kind of cloud node."""

    @property
    def nodes(self) -> dict[str, CloudPartition]:
        return {node: partition for partition in self.partitions.values() for node in partition.nodes}

    def relieving(self, partition: str) -> dict[str, CloudPartition]:
        """The cheapest first."""
        by_price = sorted(self.partitions.items(), key=lambda item: item[1].per_hour)
        return {name: cloud for name, cloud in by_price if cloud.relieves == partition}

    def money(self, amount: float) -> str:
        return f"{amount:,.2f} {self.currency}"


class CloudSite(BaseSite):
    burst: Burst | None = None
    """[Cloud nodes](../administer/cloud.md). Without this table, there are none."""

    def secret_files(self) -> dict[str, SecretFile]:
        ec2 = self.burst and self.burst.ec2
        own = {"burst.ec2.secret_file": SecretFile(Path(ec2.secret_file), "worker")} if ec2 else {}
        return super().secret_files() | own

    def cloud_partitions(self) -> Mapping[str, CloudNodes]:
        partitions = self.burst.partitions if self.burst else {}
        return {name: CloudNodes(p.title, p.relieves, p.gpu, p.per_hour) for name, p in partitions.items()}

    def extra_slurm_conf(self) -> Iterator[str]:
        yield from super().extra_slurm_conf()
        yield from _slurm_conf(self.burst) if self.burst else ()

    def extra_gres_conf(self) -> Iterator[str]:
        yield from super().extra_gres_conf()
        for name, cloud in self.burst.nodes.items() if self.burst else ():
            for number in range(cloud.gpus):
                yield f"NodeName={name} Name=gpu Type={cloud.gpu} File=/dev/nvidia{number}"

    def mistakes(self) -> Iterator[Mistake]:
        yield from super().mistakes()
        yield from _mistakes(self)


def _slurm_conf(burst: Burst) -> Iterator[str]:
    yield "# gpudesk's worker starts the instance of a node that Slurm powers up, if the budget covers it."
    yield from (
        "ResumeProgram=/usr/bin/true",
        f"SuspendProgram={CLOUD_STOP}",
        f"ResumeFailProgram={CLOUD_STOP}",
    )
    yield "# Slurm 22.05 also needs `cloud` in PrivateData, or it hides a node that is off."
    for name, cloud in burst.partitions.items():
        nodes = ",".join(cloud.nodes)
        yield (
            f"NodeName={nodes} State=CLOUD CPUs={cloud.cpus} RealMemory={cloud.memory_gb * 1024} "
            f"Gres=gpu:{cloud.gpu}:{cloud.gpus}"
        )
        # The lower tier makes a job take a GPU on the premises if one is free too.
        yield (
            f'PartitionName={name} Nodes={nodes} PriorityTier=0 TRESBillingWeights="{GPU_WEIGHTS}" '
            f"ResumeTimeout={round(burst.boot_minutes * 60)} SuspendTime={round(burst.idle_minutes * 60)} "
            # EC2 takes a while to free an instance's address.
            f"SuspendTimeout={120 if burst.ec2 else 30}"
        )


def _mistakes(site: CloudSite) -> Iterator[Mistake]:
    if not (burst := site.burst):
        return
    if site.slurm.has_own_accounts:
        problem = "Only gpudesk's job filter keeps users from submitting to a cloud partition."
        yield Mistake("burst", problem, 'Take it out, or set slurm.accounts = "gpudesk".')
    if bool(burst.commands) == bool(burst.ec2):
        yield Mistake("burst", "It needs one provider.", "Write either [burst.ec2] or [burst.commands].")
    named = Counter([*site.nodes, *(node for cloud in burst.partitions.values() for node in cloud.nodes)])
    for name, cloud in burst.partitions.items():
        key = f"burst.partitions.{name}"
        if name in site.partitions:
            yield Mistake(key, f"There is a [partitions.{name}] too.", "Choose another name.")
        if twice := [node for node in cloud.nodes if named[node] > 1]:
            yield Mistake(f"{key}.nodes", f'The node "{twice[0]}" is named twice.', "Choose another name.")
        if burst.ec2 and not cloud.launch_template:
            yield Mistake(f"{key}.launch_template", "EC2 starts a node from one.", "Add its name.")
        yield from _what_it_relieves(site, key, cloud)


def _what_it_relieves(site: CloudSite, key: str, cloud: CloudPartition) -> Iterator[Mistake]:
    if not (home := site.partitions.get(cloud.relieves)):
        problem = f"There is no [partitions.{cloud.relieves}]."
        yield Mistake(f"{key}.relieves", problem, suggest(cloud.relieves, site.partitions))
    elif home.leave_one_gpu or home.max_gpus or home.best_effort_hours:
        problem = "That partition has rules of its own, which would not hold in the cloud."
        yield Mistake(f"{key}.relieves", problem, "Name one without.")
    elif cloud.gpu not in (models := site.models_in(cloud.relieves)):
        problem = (
            f'It names the model that these GPUs stand in for, and "{cloud.relieves}" has no "{cloud.gpu}".'
        )
        yield Mistake(f"{key}.gpu", problem, suggest(cloud.gpu, models))
