"""One job's sbatch options, as the site file's profiles."""

import math
from collections.abc import Iterator

from gpudesk.adapters.slurm.gres import Gres, read_gres
from gpudesk.app.init.default_profiles import default_sizes, models_in, nodes_with, titled
from gpudesk.app.init.draft import Draft, Table, is_valid
from gpudesk.app.init.groups import MOST_HOURS
from gpudesk.app.init.losses import Loss
from gpudesk.app.init.sbatch_lines import read_count, read_gb, read_hours
from gpudesk.core.settings.values import AccountName

GPU_OPTIONS = ("gpus", "gpus-per-node", "gpus-per-task")
SIZE_OPTIONS = (
    "ntasks",
    "ntasks-per-node",
    "cpus-per-task",
    "cpus-per-gpu",
    "mem",
    "mem-per-cpu",
    "mem-per-gpu",
)
PLACE_OPTIONS = ("partition", "gres", *GPU_OPTIONS, *SIZE_OPTIONS)


def take_terms(options: dict[str, str], lost: list[Loss]) -> Table:
    """What holds wherever the job runs. Only PLACE_OPTIONS are left in `options`. Raises ValueError."""
    terms: Table = {k: options.pop(k) for k in ("account", "qos") if is_valid(AccountName, options.get(k))}
    if hours := read_hours(options.pop("time", "") or "0"):
        terms["default_hours"] = min(hours, MOST_HOURS)
        lost += [Loss(f"the time beyond {MOST_HOURS} hours")] * (hours > MOST_HOURS)
    for name in [name for name in options if name not in PLACE_OPTIONS]:
        if (name, options.pop(name)) != ("nodes", "1"):
            lost.append(Loss("-" * min(2, len(name)) + name, "the sbatch options {}"))
    return terms


def profiles_for_job(draft: Draft, title: str, options: dict[str, str], lost: list[Loss]) -> Iterator[Table]:
    """One, or one for each GPU model that the job could have got. Raises ValueError."""
    partitions = draft.cluster.accounting.partitions.values()
    default = next((each.name for each in partitions if each.is_default), "")
    partition, *further = (options.get("partition") or default).split(",")
    if partition not in draft.settings["partitions"]:
        raise ValueError(f"Slurm has no partition {partition or 'by default'} with nodes")
    lost += [Loss(f"every partition but the first, {partition}")] if further else []
    gres = gres_of(options, lost)
    models = [None] if not gres else models_for(draft, partition, gres)
    if gres and not models:
        raise ValueError(f"the partition {partition} has no {':'.join(filter(None, gres[:2]))} for notebooks")
    units = gres.amount if gres else 1
    if gres and units > 1:
        lost.append(Loss(f"the fixed {units} of {gres.kind}. The profile's CPUs and memory count for one"))
    asked = size_of(options, units, lost) | ({"share": True} if gres and gres.kind == "shard" else {})
    for model in models:
        name = draft.settings["gpus"][model]["name"] if model else "CPU only"
        heading = f"{title} ({name})" if title and len(models) > 1 else title or name
        sizes, nodes = default_sizes(draft, partition, model), nodes_with(draft, partition, model).values()
        own = dict(asked)
        if "memory_gb" in own and not any(node["memory_gb"] for node in nodes):
            del own["memory_gb"]
            lost.append(Loss("its memory, as its nodes have no RealMemory"))
        sizes = [sizes[0] | {"exclude": None}] if sizes and "memory_gb" in own else sizes
        for size in sizes:
            new = {"title": titled(heading, size, sizes), "partition": partition, "gpu": model} | size | own
            if any(all(node[key] >= new[key] for key in ("cpus", "memory_gb")) for node in nodes):
                yield new
            else:
                lost.append(Loss(f"{name}, as no such node has {new['cpus']} CPUs and {new['memory_gb']} GB"))


def gres_of(options: dict[str, str], lost: list[Loss]) -> Gres | None:
    items = options.get("gres", "").split(",")
    items += [f"gpu:{options[key]}" for key in GPU_OPTIONS if options.get(key)]
    found = [gres for gres in read_gres(",".join(items)) if gres.amount]
    others = (item for item in items if item.lower() not in ("", "none") and not read_gres(item))
    lost += [Loss(item, "the resource {}") for item in others]
    lost += [Loss("every GPU type but the first")] if len({gres.model for gres in found}) > 1 else []
    return found[0] if found else None


def models_for(draft: Draft, partition: str, gres: Gres) -> list[str | None]:
    return [
        model
        for model in models_in(draft, partition)
        if gres.model.lower() in ("", model.lower())
        and (gres.kind == "gpu" or "shares" in draft.settings["gpus"][model])
    ]


def size_of(options: dict[str, str], units: int, lost: list[Loss]) -> Table:
    """For each GPU. What the job left to Slurm's defaults is left out."""
    tasks, tasks_on_node, per_task, per_gpu, memory, per_cpu, gb_per_gpu = (
        options.get(key, "") for key in SIZE_OPTIONS
    )
    cpus = read_count(tasks or tasks_on_node or "1") * read_count(per_task or "1")
    cpus = read_count(per_gpu) * units if per_gpu else cpus
    amounts = [(memory, 1), (per_cpu, cpus), (gb_per_gpu, units)]
    gb = next((read_gb(text) * times for text, times in amounts if text), 0)
    lost += [Loss("all of a node's memory")] if memory and not gb else []
    size = {"cpus": cpus if tasks or tasks_on_node or per_task or per_gpu else 0, "memory_gb": gb}
    return {key: math.ceil(amount / units) for key, amount in size.items() if amount}
