"""The QOS that follow from a site file. A person has the same ones in every account, so limits do not multiply."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from gpudesk.adapters.slurm.accounting import Settings
from gpudesk.adapters.slurm.limits import BILLING_PER_GPU
from gpudesk.core.settings.site import BaseSite
from gpudesk.policy import node_limits, sizes

# Above every group, or a notebook that needs no GPU would wait behind those that do.
CPU_PRIORITY = 200
CPU_JOBS_PER_USER = 50
# A QOS limit takes the place of the association's. This one keeps the CPU profile open without GPU hours.
NEVER_REACHED = f"billing={10**15}"


class GpuQos(NamedTuple):
    group: str
    max_hours: int
    max_gpus: int | None
    best_effort: bool = False
    granted_in: str = ""


def gpu_qos(site: BaseSite) -> dict[str, GpuQos]:
    """Best effort comes first, because the others name it."""
    best_effort, others = {}, {}
    for group, rules in site.groups.items():
        others[site.names.gpu_qos_of(group)] = GpuQos(group, rules.max_hours, rules.max_gpus)
        usable = site.partitions_of(group) | course_partitions(site)
        if hours := max(site.partitions[name].best_effort_hours or 0 for name in usable):
            best_effort[site.names.best_effort_qos_of(group)] = GpuQos(
                group, hours, rules.max_gpus, best_effort=True
            )
        for name in sorted(site.partitions_of(group)):
            if approval := site.partitions[name].approval:
                for gpus in range((site.partitions[name].max_gpus or 0) + 1, approval.max_gpus + 1):
                    granted = GpuQos(group, rules.max_hours, gpus, granted_in=name)
                    others[site.names.granted_qos_of(group, name, gpus)] = granted
    return best_effort | others


def course_partitions(site: BaseSite) -> set[str]:
    return {site.profiles[name].partition for name in site.courses.profiles} if site.courses else set()


def partition_qos(site: BaseSite) -> dict[str, str]:
    """By partition, for those with rules of their own."""
    return {
        name: site.names.partition_qos_of(name)
        for name, p in site.partitions.items()
        if p.leave_one_gpu or p.max_gpus or p.best_effort_hours
    }


def wanted_qos(
    site: BaseSite, by_exception: Mapping[str, Collection[str]] | None = None, has_pods: bool = False
) -> dict[str, Settings]:
    """`by_exception` has the further profiles that members of each group have."""
    kinds, further = gpu_qos(site), by_exception or {}
    preemptible = ",".join(name for name, kind in kinds.items() if kind.best_effort)
    wanted = {
        name: _for_gpus(site, kind, preemptible, further.get(kind.group, ())) for name, kind in kinds.items()
    }
    for partition in sorted({profile.partition for profile in site.profiles.values() if not profile.gpu}):
        wanted[site.names.cpu_qos_of(partition)] = {
            "Flags": "DenyOnLimit",
            "Priority": str(CPU_PRIORITY),
            "MaxTRES": gpus_and_shares(0),
            "GrpTRES": _cpus_and_memory(*sizes.room_without_gpus(site, partition)),
            "MaxTRESPU": _cpus_and_memory(*sizes.room_for_one_person(site, partition)),
            "MaxSubmitJobsPU": str(CPU_JOBS_PER_USER),
            "GrpTRESMins": NEVER_REACHED,
            # Likewise in an account whose GPU jobs wait for their turn.
            **({"GrpJobs": str(10**6)} if has_pods else {}),
        }
    return wanted | {qos: _for_partition(site, name) for name, qos in partition_qos(site).items()}


def _for_gpus(site: BaseSite, kind: GpuQos, preemptible: str, further: Collection[str]) -> Settings:
    rules, at_once = site.groups[kind.group], ""
    usable = [*rules.profiles, *further, *(site.courses.profiles if site.courses else [])]
    if kind.max_gpus and (profiles := [site.profiles[name] for name in usable if site.profiles[name].gpu]):
        # Or jobs without a GPU could take the CPUs that all the GPUs need.
        largest = [sizes.largest_for_a_gpu(site, profile) for profile in profiles]
        cpus = rules.cpus_per_gpu or max(size.cpus for size in largest)
        memory_gb = rules.memory_gb_per_gpu or max(size.memory_gb for size in largest)
        room = _cpus_and_memory(cpus * kind.max_gpus, memory_gb * kind.max_gpus)
        at_once = f"{gpus_and_shares(kind.max_gpus)},{room}"
    waiting = rules.max_waiting_jobs
    grace = round(site.scheduling.grace_minutes * 60) if kind.best_effort else 0
    return {
        "Flags": "DenyOnLimit,OverPartQOS" if kind.granted_in else "DenyOnLimit",
        "Priority": str(0 if kind.best_effort else 1 + rules.priority),
        "Preempt": "" if kind.best_effort else preemptible,
        "GraceTime": f"{grace // 3600:02}:{grace // 60 % 60:02}:{grace % 60:02}",
        # Otherwise it is each member's own, which an exception can raise.
        "MaxWall": duration(kind.max_hours) if kind.best_effort else "",
        "MaxJobsPU": str(rules.max_gpu_jobs or ""),
        "MaxSubmitJobsPU": "" if waiting is None else str((rules.max_gpu_jobs or 0) + waiting),
        "MaxTRESPU": at_once,
    }


def _for_partition(site: BaseSite, name: str) -> Settings:
    """Its `gres/gpu` takes the place of the job's QOS's, whose `billing` still holds."""
    partition = site.partitions[name]
    in_all = [f"gres/gpu={partition.max_gpus}"] if partition.max_gpus else []
    return {
        "Flags": "DenyOnLimit",
        "MaxWall": duration(partition.best_effort_hours) if partition.best_effort_hours else "",
        "MaxTRESPU": ",".join([*in_all, *by_model(node_limits.per_person(site, name))]),
        "MaxTRESPerNode": ",".join(by_model(node_limits.per_job(site, name))),
    }


def by_model(limits: dict[str, int]) -> list[str]:
    return [f"gres/gpu:{model}={count}" for model, count in limits.items()]


def gpus_and_shares(gpus: int) -> str:
    return f"gres/gpu={gpus},billing={gpus * BILLING_PER_GPU}"


def _cpus_and_memory(cpus: int, memory_gb: int) -> str:
    return f"cpu={cpus},mem={f'{memory_gb // 1024}T' if memory_gb % 1024 == 0 else f'{memory_gb}G'}"


def duration(hours: int) -> str:
    return f"{hours // 24}-{hours % 24:02}:00:00".removeprefix("0-")
