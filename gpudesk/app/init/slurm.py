"""What a running Slurm says about itself."""

from collections.abc import Mapping
from typing import NamedTuple

from gpudesk.adapters.slurm.association_limits import SiteAccounting
from gpudesk.adapters.slurm.command import NoAnswer, Slurm
from gpudesk.adapters.slurm.control import configuration
from gpudesk.adapters.slurm.existing_accounts import read_site_accounting
from gpudesk.adapters.slurm.nodes import SINFO_HARDWARE, Hardware, read_hardware
from gpudesk.core.errors import Refusal


class Cluster(NamedTuple):
    settings: Mapping[str, str]
    nodes: Mapping[str, Hardware]
    accounting: SiteAccounting

    @property
    def shares_out_memory(self) -> bool:
        """A job that names no memory, and gets no default, then takes all of its node's."""
        return "MEMORY" in self.settings.get("SelectTypeParameters", "").upper()

    def gives_default_memory(self, name: str, with_gpu: bool) -> bool:
        partition = self.accounting.partitions[name]
        everywhere = (self.settings.get(key, "") for key in ("DefMemPerCPU", "DefMemPerNode"))
        per_gpu = partition.memory_mb_per_gpu or "DefMemPerGPU" in self.settings.get("JobDefaults", "")
        is_set = any(value.isdigit() and int(value) for value in everywhere)
        return is_set or partition.has_default_memory or bool(with_gpu and per_gpu)


async def read_cluster() -> Cluster:
    try:
        settings = await configuration(Slurm())
        return Cluster(
            settings,
            await Slurm().query(SINFO_HARDWARE, read_hardware),
            await read_site_accounting(Slurm(), settings),
        )
    except NoAnswer as failure:
        next_step = "Run this on the hub's machine, where `sinfo` and `sacctmgr show qos` have to work."
        raise Refusal(failure.cause, next_step) from None
