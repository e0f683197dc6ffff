"""Reads the accounts, QOS and limits that a site has made by itself."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

from gpudesk.adapters.slurm.accounting import show
from gpudesk.adapters.slurm.association_limits import Association, Numbers, Qos, SiteAccounting
from gpudesk.adapters.slurm.command import Slurm
from gpudesk.adapters.slurm.control import configuration
from gpudesk.adapters.slurm.jobs import read_minutes
from gpudesk.adapters.slurm.limits import SSHARE, Limits, read_gpu_time
from gpudesk.adapters.slurm.partitions import SHOW_PARTITIONS, read_partitions
from gpudesk.adapters.slurm.private_data import hidden_from_me

ASSOCIATION_LIMITS = ("MaxWall", "MaxJobs", "GrpJobs", "MaxTRES", "MaxTRESPerNode", "GrpTRES")
# A QOS's Grp limits are shared by all its users, so they are nobody's own.
QOS_LIMITS = ("MaxWall", "MaxJobsPU", "MaxTRES", "MaxTRESPerNode", "MaxTRESPU")


async def read_existing_limits(slurm: Slurm) -> Limits:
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
    return Limits(gpu_time, existing=accounting)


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
    defaults = {row[0]: row[1] for row in await show(slurm, "user", "User", "DefaultAccount")}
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
