"""Reads the accounts, QOS and limits that a site has made by itself."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

from gpudesk.adapters.slurm.accounting import default_accounts, show
from gpudesk.adapters.slurm.association_limits import Association, Numbers, Qos, SiteAccounting
from gpudesk.adapters.slurm.command import Slurm
from gpudesk.adapters.slurm.control import configuration
from gpudesk.adapters.slurm.jobs import read_minutes
from gpudesk.adapters.slurm.limits import SSHARE, GpuTime, Limits, read_gpu_time
from gpudesk.adapters.slurm.partitions import SHOW_PARTITIONS, read_partitions
from gpudesk.adapters.slurm.private_data import hidden_from_me
from gpudesk.adapters.slurm.versions import is_before_23_02

ASSOCIATION_LIMITS = ("MaxWall", "MaxJobs", "GrpJobs", "MaxTRES", "MaxTRESPerNode", "GrpTRES")
# A QOS's Grp limits are shared by all its users, so they are nobody's own.
QOS_LIMITS = ("MaxWall", "MaxJobsPU", "MaxTRES", "MaxTRESPerNode", "MaxTRESPU")


async def read_existing_limits(slurm: Slurm, parent: str | None = None) -> Limits:
    settings = await configuration(slurm)
    hidden = await hidden_from_me(slurm, settings)
    accounting = await read_site_accounting(slurm, settings, "partitions" in hidden)
    counts_time = accounting.enforces_limits and settings.get("PriorityType") == "priority/multifactor"
    # Here `billing` has the site's own weights, and says nothing about GPUs.
    gpu_time = await slurm.query(SSHARE, partial(read_gpu_time, units=["gres/gpu"])) if counts_time else {}
    if "usage" in hidden:
        # The accounts above a user are left out, so no limit in sight does not mean that there is none.
        gpu_time = {
            user: {account: time for account, time in times.items() if time.limit_minutes is not None}
            for user, times in gpu_time.items()
        }
    for (account, user), own in (await _hours_below(slurm, settings, parent) if parent else {}).items():
        shared = gpu_time.setdefault(user, {}).get(account, own)
        limited = (time for time in (own, shared) if time.minutes_left is not None)
        gpu_time[user][account] = min(limited, key=lambda time: time.minutes_left or 0)
    return Limits(gpu_time, existing=accounting)


async def _hours_below(
    slurm: Slurm, settings: Mapping[str, str], parent: str
) -> dict[tuple[str, str], GpuTime]:
    """By account and user, as the worker has counted them. PrivateData=usage does not hide these."""
    columns = ("MaxTRESMins", "GrpTRESRunMins")
    which = f"association cluster={settings['ClusterName']} account={parent} WithSubAccounts WOPLimits"
    found = {}
    for account, user, *values in await show(slurm, which, "Account", "User", *columns):
        budget, left = map(read_numbers(columns, values).get, (f"{column} gres/gpu" for column in columns))
        if user and budget is not None and left is not None:
            found[account, user] = GpuTime(max(0, budget - left), max(budget, left))
    return found


async def read_site_accounting(
    slurm: Slurm, settings: Mapping[str, str], hides_partitions: bool = False
) -> SiteAccounting:
    partitions = {} if hides_partitions else await slurm.query(SHOW_PARTITIONS, read_partitions)
    enforced = settings.get("AccountingStorageEnforce", "").split(",")
    if "associations" not in enforced:
        return SiteAccounting(partitions, enforces_limits=False, hides_partitions=hides_partitions)
    rows = await show(
        slurm,
        f"association cluster={settings['ClusterName']}",
        *("User", "ParentName", "Account", "Partition", "QOS", "DefaultQOS", *ASSOCIATION_LIMITS),
    )
    defaults = await default_accounts(slurm, settings["ClusterName"])
    associations: dict[str, list[Association]] = defaultdict(list)
    for user, _, account, partition, qos, default_qos, *limits in rows:
        if user:
            numbers = read_numbers(ASSOCIATION_LIMITS, limits)
            found = Association(account, partition.lower(), tuple(qos.split(",")), default_qos, numbers)
            associations[user].insert(0 if account == defaults.get(user) else len(associations[user]), found)
    return SiteAccounting(
        partitions,
        qos={
            name: Qos(frozenset(flags.split(",")), read_numbers(QOS_LIMITS, limits))
            for name, flags, *limits in await show(slurm, "qos", "Name", "Flags", *QOS_LIMITS)
        },
        associations=dict(associations),
        parents={account: parent for user, parent, account, *_ in rows if not user},
        enforces_limits="limits" in enforced,
        hides_partitions=hides_partitions,
        admits_by_parent=not is_before_23_02(settings),
    )


def read_numbers(columns: Sequence[str], values: Sequence[str]) -> Numbers:
    numbers = {}
    for column, value in zip(columns, values, strict=True):
        if "TRES" in column:
            for resource, amount, unit in re.findall(r"([^,=]+)=([\d.]+)([KMGTP]?)", value):
                power = "KMGTP".index(unit) + (-1 if resource == "mem" else 1) if unit else 0
                numbers[f"{column} {resource.lower()}"] = int(float(amount) * 1024**power)
        elif value:
            # A QOS's MaxJobsPU takes the place of an association's MaxJobs.
            numbers[column.removesuffix("PU")] = int(value) if value.isdigit() else read_minutes(value) or 0
    return numbers
