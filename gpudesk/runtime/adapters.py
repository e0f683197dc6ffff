"""The systems that a service works with. Its entry point makes this, and tests pass in fakes."""

from dataclasses import dataclass, field

from gpudesk.adapters.freeipa.connection import Connect, Connection
from gpudesk.adapters.slurm.command import Slurm
from gpudesk.adapters.storage.client import StorageHelper
from gpudesk.adapters.unix_accounts import UnixAccounts
from gpudesk.core.clock import SYSTEM_CLOCK, Clock


@dataclass(frozen=True)
class Adapters:
    slurm: Slurm = field(default_factory=Slurm)
    freeipa: Connect = Connection
    storage: StorageHelper = field(default_factory=StorageHelper)
    accounts: UnixAccounts = field(default_factory=UnixAccounts)
    clock: Clock = SYSTEM_CLOCK
