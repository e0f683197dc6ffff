"""Sensible first profiles: one for each GPU model of each partition, and ones without a GPU."""

from gpudesk.adapters.slurm.partitions import Partition
from gpudesk.app.init.draft import Draft, Table, new_name

MOST_CPUS_PER_GPU = 8
MOST_GB_PER_GPU = 64
# What a node's GPUs leave over serves notebooks without one.
PART_FOR_GPUS = 0.9


def nodes_with(draft: Draft, partition: str, model: str | None) -> list[Table]:
    nodes = (node for node in draft.settings["nodes"].values() if partition in node["partitions"])
    return [node for node in nodes if not model or model in node.get("gpus", {})]


def models_in(draft: Draft, partition: str) -> list[str]:
    return [model for model in draft.settings["gpus"] if nodes_with(draft, partition, model)]


def default_size(draft: Draft, name: str, model: str | None) -> Table:
    """Small enough that every GPU of every node can be in use at once."""
    partition, nodes = draft.cluster.accounting.partitions[name], nodes_with(draft, name, model)

    def part(key: str, most: int) -> int:
        parts = (node[key] * PART_FOR_GPUS / (sum(node["gpus"].values()) if model else 1) for node in nodes)
        return max(1, int(min(most, *parts)))

    if not model:
        return {"cpus": part("cpus", 1 if models_in(draft, name) else 2), "memory_gb": part("memory_gb", 4)}
    return {
        "cpus": part("cpus", partition.cpus_per_gpu or MOST_CPUS_PER_GPU),
        "memory_gb": part("memory_gb", (partition.memory_mb_per_gpu or 0) // 1024 or MOST_GB_PER_GPU),
    }


def profiles_for_partitions(draft: Draft) -> Table:
    partitions = []
    for partition in (draft.cluster.accounting.partitions[name] for name in draft.settings["partitions"]):
        too_short = "a MaxTime under an hour" if (partition.minutes or 60) < 60 else ""
        if why := partition.closed_by or too_short:
            draft.to_check.append(f"The partition {partition.name} has {why}, so it got no profile.")
        else:
            partitions.append(partition)
    partitions.sort(key=lambda partition: not partition.is_default)
    without_gpus = [partition for partition in partitions if not models_in(draft, partition.name)]
    wanted: list[tuple[Partition, str | None]] = [(each, None) for each in without_gpus or partitions[:1]]
    wanted += [(each, model) for each in partitions for model in models_in(draft, each.name)]
    profiles: Table = {}
    for partition, model in wanted:
        gpu = draft.settings["gpus"][model] if model else {"name": "CPU only"}
        is_alone = sum(model == other for _, other in wanted) == 1
        stem = (model if gpu.get("typed", True) else "gpu") or "cpu"
        stem, where = (stem, "") if is_alone else (f"{stem}-{partition.name}", f" ({partition.name})")
        size = default_size(draft, partition.name, model)
        profile = {"title": gpu["name"] + where, "partition": partition.name, "gpu": model}
        profiles[new_name(stem, profiles)] = profile | size
        if shares := gpu.get("shares"):
            profiles[new_name(f"{stem}-share", profiles)] = (
                profile
                | {"title": f"A share of one {profile['title']}", "share": True}
                | {key: max(1, whole // shares) for key, whole in size.items()}
            )
    return profiles
