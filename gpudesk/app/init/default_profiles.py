"""Sensible first profiles: one for each GPU model of each partition, and ones without a GPU."""

from collections.abc import Mapping

from gpudesk.app.init.draft import Draft, Table, new_name
from gpudesk.core.verdict import some

MOST_CPUS_PER_GPU = 8
MOST_GB_PER_GPU = 64
# What a node's GPUs leave over serves notebooks without one.
PART_FOR_GPUS = 0.9


def nodes_with(draft: Draft, partition: str, model: str | None) -> Table:
    return {
        name: node
        for name, node in draft.settings["nodes"].items()
        if partition in node["partitions"] and (not model or model in node.get("gpus", {}))
    }


def models_in(draft: Draft, partition: str) -> list[str]:
    return [model for model in draft.settings["gpus"] if nodes_with(draft, partition, model)]


def default_sizes(draft: Draft, partition: str, model: str | None) -> list[Table]:
    """One for the nodes whose memory Slurm knows, and one for the others, unless one serves both."""
    nodes = nodes_with(draft, partition, model)
    counted = {name: node for name, node in nodes.items() if node["memory_gb"]}
    others = {name: node for name, node in nodes.items() if name not in counted}
    if others and draft.cluster.gives_default_memory(partition, bool(model)):
        draft.to_check.append(
            f"The default memory of jobs in {partition} is more than Slurm has for {some(others)}, "
            "so no profile runs there."
        )
        others = {}
    elif counted and not model:
        others = {name: node for name, node in others.items() if "gpus" not in node}
    kinds = [nodes] if others and not draft.cluster.shares_out_memory else [counted, others]
    return [_size(draft, partition, model, kind) for kind in kinds if kind]


def _size(draft: Draft, name: str, model: str | None, nodes: Table) -> Table:
    """Small enough that every GPU of every node can be in use at once."""
    partition = draft.cluster.accounting.partitions[name]

    def part(key: str, most: int) -> int:
        parts = [n[key] * PART_FOR_GPUS / (sum(n["gpus"].values()) if model else 1) for n in nodes.values()]
        return max(1, int(min(most, *parts))) if all(parts) else 0

    cpus, memory_gb = 1 if models_in(draft, name) else 2, 4
    if model:
        cpus = partition.cpus_per_gpu or MOST_CPUS_PER_GPU
        memory_gb = (partition.memory_mb_per_gpu or 0) // 1024 or MOST_GB_PER_GPU
    size: Table = {"cpus": part("cpus", cpus), "memory_gb": part("memory_gb", memory_gb)}
    # Slurm may give a whole node's memory to a job that names none.
    counted = (other for other, node in nodes_with(draft, name, model).items() if node["memory_gb"])
    exclude = [other for other in counted if other not in nodes and not size["memory_gb"]]
    return size | {"exclude": exclude or None}


def titled(title: str, size: Table, sizes: list[Table]) -> str:
    return f"{title}, without reserved RAM" if len(sizes) > 1 and not size["memory_gb"] else title


def open_partitions(draft: Draft) -> list[str]:
    """The default one first."""
    partitions = []
    for partition in (draft.cluster.accounting.partitions[name] for name in draft.settings["partitions"]):
        too_short = "a MaxTime under an hour" if (partition.minutes or 60) < 60 else ""
        if why := partition.closed_by or too_short:
            draft.to_check.append(f"The partition {partition.name} has {why}, so it got no profile.")
        else:
            partitions.append(partition)
    return [partition.name for partition in sorted(partitions, key=lambda each: not each.is_default)]


def profiles_for_partitions(draft: Draft) -> Table:
    return profiles_for(draft, {name: models_in(draft, name) for name in open_partitions(draft)})


def profiles_for(draft: Draft, models: Mapping[str, list[str]]) -> Table:
    """`models` has the GPU models to offer, by partition."""
    without_gpus = [partition for partition in models if not models[partition]]
    wanted: list[tuple[str, str | None]] = [(each, None) for each in without_gpus or list(models)[:1]]
    wanted += [(each, model) for each in models for model in models[each]]
    profiles: Table = {}
    for partition, model in wanted:
        gpu = draft.settings["gpus"][model] if model else {"name": "CPU only"}
        is_alone = sum(model == other for _, other in wanted) == 1
        stem = (model if gpu.get("typed", True) else "gpu") or "cpu"
        stem, where = (stem, "") if is_alone else (f"{stem}-{partition}", f" ({partition})")
        sizes = default_sizes(draft, partition, model)
        for size in sizes:
            title = titled(gpu["name"] + where, size, sizes)
            description = None if gpu.get("typed", True) else "Slurm does not say which model."
            profile = {
                "title": title,
                "description": description,
                "partition": partition,
                "gpu": model,
            } | size
            profiles[new_name(stem, profiles)] = profile
            if shares := gpu.get("shares"):
                profiles[new_name(f"{stem}-share", profiles)] = (
                    profile
                    | {"title": f"A share of one {title}", "share": True}
                    | {key: max(1, size[key] // shares) for key in ("cpus", "memory_gb") if size[key]}
                )
    return profiles
