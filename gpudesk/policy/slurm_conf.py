"""The part of Slurm's configuration that follows from the site file."""

from gpudesk.adapters.slurm.limits import BILLING_PER_GPU
from gpudesk.core.settings.site import BaseSite
from gpudesk.policy.qos import CPU_PRIORITY, partition_qos
from gpudesk.policy.sizes import oversubscribed

ENFORCE = ("associations", "limits", "qos", "safe")
USAGE_RESET_PERIODS = {
    "day": "DAILY",
    "week": "WEEKLY",
    "month": "MONTHLY",
    "quarter": "QUARTERLY",
    "year": "YEARLY",
}
# One step of a group's priority outweighs all of fair share.
PRIORITY_STEP = 10_000
ENFORCEMENT = f"""\
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
# Refuse what can never run, and start no job that its owner's GPU hours cannot see through.
AccountingStorageEnforce={",".join(ENFORCE)}
EnforcePartLimits=ALL
# Needs the output of `gpudesk site job-submit` as job_submit.lua, next to this file.
JobSubmitPlugins=lua
# GPU hours count in full until the period ends.
PriorityType=priority/multifactor
PriorityWeightQOS={CPU_PRIORITY * PRIORITY_STEP}
PriorityDecayHalfLife=0
PriorityCalcPeriod=1
"""
GPU_WEIGHTS = f"CPU=0,GRES/gpu={BILLING_PER_GPU}"
PREEMPTION = ["PreemptType=preempt/qos", "PreemptMode=REQUEUE"]
KEEP_OWN = "# Slurm reads only the last such line, so join this with any that you have."


def slurm_conf(site: BaseSite) -> str:
    shared = [model for model, gpu in site.gpus.items() if gpu.shares]
    tracked = ["gres/gpu", *(f"gres/gpu:{model}" for model in site.gpus)]
    tracked += ["gres/shard", *(f"gres/shard:{model}" for model in shared)] if shared else []
    preempts = any(partition.best_effort_hours for partition in site.partitions.values())
    # Slurm 22.05 does not start with the newer spelling, PreemptParameters=send_user_signal.
    parameters = ["preempt_send_user_signal"] if preempts else []
    parameters += ["cloud_dns"] if site.cloud_partitions() else []
    lines = [
        f"PriorityUsageResetPeriod={USAGE_RESET_PERIODS[site.scheduling.period]}",
        f"PriorityWeightFairshare={PRIORITY_STEP - 1 if site.scheduling.order == 'fair-share' else 0}",
        *(PREEMPTION if preempts else []),
        *([KEEP_OWN, f"SlurmctldParameters={','.join(parameters)}"] if parameters else []),
        f"GresTypes={'gpu,shard' if shared else 'gpu'}",
        f"AccountingStorageTRES={','.join(tracked)}",
    ]
    for name, node in site.nodes.items():
        gres = [f"gpu:{model}:{count}" for model, count in node.gpus.items()]
        shards = {m: count * (site.gpus[m].shares or 0) for m, count in node.gpus.items() if m in shared}
        # slurmd refuses shards of two types that name no files. It gives each the type of its GPU.
        typed = [f"shard:{model}:{count}" for model, count in shards.items()]
        gres += typed if len(shards) < 2 else [f"shard:{sum(shards.values())}"]
        lines.append(
            f"NodeName={name} CPUs={node.cpus} RealMemory={node.memory_gb * 1024}"
            + (f" NodeAddr={node.address}" if node.address else "")
            + (f" Gres={','.join(gres)}" if gres else "")
        )
    if needed := partition_qos(site).values():
        lines.append(f"# slurmctld starts only after: sacctmgr add qos {','.join(needed)}")
    lines += [_partition(site, name) for name in site.partitions]
    lines += site.extra_slurm_conf()
    return ENFORCEMENT + "".join(f"{line}\n" for line in lines)


def default_memory_mb(site: BaseSite, partition: str) -> int:
    """For each CPU. Without a default, a job that names no memory takes the whole node's."""
    return min(node.memory_gb * 1024 // node.cpus for node in site.nodes_of(partition))


def _partition(site: BaseSite, name: str) -> str:
    # AllowAccounts would shut out the site's own accounts, and on Slurm 22.05 every course and project.
    denied = [site.names.account_of(group) for group in site.groups if name not in site.partitions_of(group)]
    weights = GPU_WEIGHTS
    if shares := max((site.gpus[model].shares or 0 for model in site.models_in(name)), default=0):
        weights += f",GRES/shard={BILLING_PER_GPU // shares}"
    settings = [
        f"PartitionName={name} Nodes={','.join(site.partitions[name].nodes)}",
        f"DefMemPerCPU={default_memory_mb(site, name)} DefaultTime=1:00:00",
        f"Default={'YES' if name == next(iter(site.partitions)) else 'NO'} LLN=YES",
        f'TRESBillingWeights="{weights}"',
        *([f"DenyAccounts={','.join(denied)}"] if denied else []),
    ]
    if name in oversubscribed(site):
        # Never two jobs of one partition on a CPU, and those of two only where no idle one is left.
        settings.append("OverSubscribe=FORCE:1")
    return " ".join([*settings, *([f"QOS={qos}"] if (qos := partition_qos(site).get(name)) else [])])
