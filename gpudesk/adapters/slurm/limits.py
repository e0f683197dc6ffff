"""The limits that Slurm holds, and how much of them is used."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gpudesk.adapters.slurm.association_limits import SiteAccounting
from gpudesk.adapters.slurm.jobs import read_minutes

SSHARE = ["sshare", "--all", "--noheader", "--parsable2", "--format=Account,User,GrpTRESMins,GrpTRESRaw"]
SHOW_QOS = ["sacctmgr", "--noheader", "--parsable2", "show", "qos", "format=Name,MaxTRESPU,MaxJobsPU,MaxWall"]
# Slurm's `billing` is made to count GPUs in thousandths, so that whole ones and shares add up.
BILLING_PER_GPU = 1000


class GpuTime(NamedTuple):
    used_minutes: int
    limit_minutes: int | None

    @property
    def minutes_left(self) -> int | None:
        return None if self.limit_minutes is None else max(0, self.limit_minutes - self.used_minutes)


class QosLimits(NamedTuple):
    gpus: int | None
    jobs: int | None
    minutes: int | None


@dataclass(frozen=True)
class Limits:
    gpu_time: Mapping[str, Mapping[str, GpuTime]] = field(default_factory=dict)
    """By user name, then account."""
    qos: Mapping[str, QosLimits] = field(default_factory=dict)
    existing: SiteAccounting | None = None
    """In the place of `qos`, at a site with accounts of its own."""


def _gpus(tres: str, resource: str = "gres/gpu") -> int | None:
    match = re.search(rf"(?:^|,){resource}=(\d+)", tres)
    return int(match[1]) // (BILLING_PER_GPU if resource == "billing" else 1) if match else None


def read_gpu_time(
    output: str, units: Sequence[str] = ("gres/gpu", "billing")
) -> dict[str, dict[str, GpuTime]]:
    """Of a user's own limits and the ones that the accounts above them share, the one with the least left."""
    found: dict[str, dict[str, GpuTime]] = {}
    above: list[list[GpuTime]] = []
    for indented, user, limit, used in (line.split("|") for line in output.splitlines()):
        account = indented.lstrip()
        del above[len(indented) - len(account) :]
        times = [GpuTime(_gpus(used, unit) or 0, _gpus(limit, unit)) for unit in units]
        limited = [time for time in times if time.limit_minutes is not None]
        if user:
            limited += [time for shared in above for time in shared]
            tightest = min(limited, key=lambda time: time.minutes_left or 0, default=times[0])
            found.setdefault(user, {})[account] = tightest
        else:
            above.append(limited)
    return found


def read_qos(output: str) -> dict[str, QosLimits]:
    rows = (line.split("|") for line in output.splitlines())
    return {
        name: QosLimits(_gpus(tres), int(jobs) if jobs else None, read_minutes(wall))
        for name, tres, jobs, wall in rows
    }
