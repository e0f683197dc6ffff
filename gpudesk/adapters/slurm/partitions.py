"""Partitions, and who may use them for how long."""

import re
from typing import NamedTuple

from gpudesk.adapters.slurm.jobs import read_minutes

SHOW_PARTITIONS = ["scontrol", "--all", "--oneliner", "show", "partition"]


class Gate(NamedTuple):
    """Slurm ignores a list of the denied wherever there is one of the allowed."""

    allowed: frozenset[str] = frozenset()
    denied: frozenset[str] = frozenset()

    def admits(self, *names: str) -> bool:
        return not self.allowed.isdisjoint(names) if self.allowed else self.denied.isdisjoint(names)


class Partition(NamedTuple):
    name: str
    is_default: bool = False
    closed_by: str = ""
    """The setting that keeps ordinary jobs out or hides it, if any."""
    minutes: int | None = None
    qos: str = ""
    groups: frozenset[str] = frozenset()
    """Empty if every group is allowed."""
    accounts: Gate = Gate()
    job_qos: Gate = Gate()
    most_cpus: int | None = None
    most_memory_mb: int | None = None
    cpus_per_gpu: int | None = None
    memory_mb_per_gpu: int | None = None
    has_default_memory: bool = False


def read_partitions(output: str) -> dict[str, Partition]:
    lines = (line for line in output.splitlines() if line.startswith("PartitionName="))
    found = (_read_partition(dict(re.findall(r"(\w+)=(\S*)", line))) for line in lines)
    return {partition.name: partition for partition in found}


def _read_partition(fields: dict[str, str]) -> Partition:
    def names(key: str) -> frozenset[str]:
        return frozenset(fields.get(key, "").split(",")) - {"", "ALL", "(null)"}

    def number(key: str) -> int | None:
        value = (dict(re.findall(r"(\w+)=(\d+)", fields.get("JobDefaults", ""))) | fields).get(key, "")
        return int(value) or None if value.isdigit() else None

    closing = {"State=DRAIN", "State=INACTIVE", "RootOnly=YES", "ReqResv=YES", "Hidden=YES"}
    return Partition(
        name=fields["PartitionName"],
        is_default=fields.get("Default") == "YES",
        closed_by=min(closing & {f"{key}={value}" for key, value in fields.items()}, default=""),
        minutes=read_minutes(fields.get("MaxTime", "")),
        qos=fields.get("QoS", "").replace("N/A", "").lower(),
        groups=names("AllowGroups"),
        accounts=Gate(*(frozenset(map(str.lower, names(f"{way}Accounts"))) for way in ("Allow", "Deny"))),
        job_qos=Gate(*(frozenset(map(str.lower, names(f"{way}Qos"))) for way in ("Allow", "Deny"))),
        most_cpus=number("MaxCPUsPerNode"),
        most_memory_mb=number("MaxMemPerNode"),
        cpus_per_gpu=number("DefCpuPerGPU"),
        memory_mb_per_gpu=number("DefMemPerGPU"),
        has_default_memory=bool(number("DefMemPerCPU") or number("DefMemPerNode")),
    )
