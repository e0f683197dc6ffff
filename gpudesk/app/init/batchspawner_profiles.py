"""batchspawner's settings and wrapspawner's profiles, as the site file's profiles."""

import math
import re
from collections.abc import Iterator
from typing import Any

from gpudesk.adapters.slurm.gres import Gres, read_gres
from gpudesk.app.init import sbatch_lines
from gpudesk.app.init.default_profiles import default_sizes, models_in, nodes_with, titled
from gpudesk.app.init.draft import Draft, Table, is_valid, new_name
from gpudesk.app.init.groups import MOST_HOURS
from gpudesk.app.init.old_hub import STILL_APPLY, OldHub
from gpudesk.app.init.sbatch_lines import read_count, read_gb, read_hours
from gpudesk.core.settings.values import AccountName
from gpudesk.core.wording import one_line

SLURM_CLASSES = ["Spawner", "BatchSpawnerBase", "BatchSpawnerRegexStates", "SlurmSpawner"]
GPU_OPTIONS = ("gpus", "gpus-per-node", "gpus-per-task")
SET_BY_GPUDESK = {
    "output",
    "error",
    "job-name",
    "chdir",
    "workdir",
    "export",
    "get-user-env",
    "parsable",
    "uid",
}


def converted_profiles(draft: Draft, old: OldHub) -> Table:
    profiles: Table = {}
    for title, key, spawner, overrides in _choices(draft, old):
        lost: list[str] = []
        try:
            settings = _settings(old, spawner, overrides, lost)
            converted = list(_convert(draft, title, settings, lost))
        except ValueError as why:
            converted, lost = [], [f"all of it, as {why}"]
        for profile in converted:
            stem = key if key and len(converted) == 1 else f"{key} {profile['gpu'] or 'cpu'}"
            profiles[new_name(stem, profiles)] = profile
        whose = f'The profile "{title}"' if title else "The spawner"
        draft.not_carried_over += [f"{whose}: {what}." for what in lost]
    if not profiles:
        draft.to_check.append(
            "None of the old hub's jobs became a profile, so these follow from the partitions."
        )
    return profiles


def _choices(draft: Draft, old: OldHub) -> Iterator[tuple[str, str, Any, Table]]:
    spawner = old.take("JupyterHub", "spawner_class") or "LocalProcessSpawner"
    if not any("profiles" in name.lower() for name in _classes(spawner)):
        yield "", "", spawner, {}
        return
    sections = [*_classes(spawner)[::-1], "ProfilesSpawner"]
    for entry in next(filter(None, (old.take(name, "profiles", list) for name in sections)), []):
        match entry:
            case [str(title), str(key), child, dict(overrides)]:
                yield one_line(title)[:200] or key, key, child, overrides
            case _:
                draft.not_carried_over.append("A profile that is not (title, key, class, settings).")


def _classes(spawner: Any) -> list[str]:
    """From the base down. A name may be a dotted path, or an entry point."""
    return (
        spawner.get("classes", ["?"]) if isinstance(spawner, dict) else [re.split("[.:]", str(spawner))[-1]]
    )


def _settings(old: OldHub, spawner: Any, overrides: Table, lost: list[str]) -> Table:
    classes = _classes(spawner)
    settings = dict(spawner.get("settings", {})) if isinstance(spawner, dict) else {}
    scripts = (old.peek(name, "batch_script") for name in (*SLURM_CLASSES, *classes))
    if "slurm" not in "".join(classes).lower() and "#SBATCH" not in str([*scripts, settings, overrides]):
        raise ValueError(f"{classes[-1]} starts no Slurm job")
    if isinstance(spawner, dict) and spawner.get("methods"):
        lost.append(f"the code of {classes[-1]} ({', '.join(spawner['methods'])})")
    for section in dict.fromkeys([*SLURM_CLASSES, *classes]):
        for key in filter(_shapes_the_job, old.sections.get(section, {})):
            if (value := old.take(section, key, str | int)) is not None:
                settings[key] = value
    if others := [key for key in overrides if not _shapes_the_job(key)]:
        lost.append(f"{', '.join(others)}, which cannot differ between profiles")
    return settings | {key: value for key, value in overrides.items() if _shapes_the_job(key)}


def _shapes_the_job(key: str) -> bool:
    return key in ("batch_script", "batch_submit_cmd") or (key.startswith("req_") and key not in STILL_APPLY)


def _convert(draft: Draft, title: str, settings: Table, lost: list[str]) -> Iterator[Table]:
    """One profile, or one for each GPU model that the job could have got. Adds to `lost`."""
    options = sbatch_lines.options_of(settings)
    lost += _without_effect(settings)
    partitions = draft.cluster.accounting.partitions.values()
    default = next((each.name for each in partitions if each.is_default), "")
    partition, *further = (options.pop("partition", "") or default).split(",")
    if partition not in draft.settings["partitions"]:
        raise ValueError(f"Slurm has no partition {partition or 'by default'}")
    lost += [f"every partition but the first, {partition}"] if further else []
    gres = _gres(options, lost)
    models = _models(draft, partition, gres)
    units = gres.amount if gres else 1
    if gres and units > 1:
        lost.append(f"the fixed {units} of {gres.kind}. The profile's CPUs and memory count for one")
    common: Table = {"share": True} if gres and gres.kind == "shard" else {}
    common |= _size(options, units)
    if hours := read_hours(options.pop("time", "") or "0"):
        common["default_hours"] = min(hours, MOST_HOURS)
    common |= {key: options.pop(key) for key in ("account", "qos") if is_valid(AccountName, options.get(key))}
    if options.get("nodes") == "1":
        del options["nodes"]
    if rest := [name for name in options if name not in SET_BY_GPUDESK]:
        lost.append(f"the sbatch options {', '.join('-' * min(2, len(name)) + name for name in rest)}")
    for model in models:
        name = draft.settings["gpus"][model]["name"] if model else "CPU only"
        sizes = default_sizes(draft, partition, model)
        sizes = sizes[:1] if "memory_gb" in common else sizes
        for size in sizes:
            heading = f"{title} ({name})" if title and len(models) > 1 else title or name
            profile = {"title": titled(heading, size, sizes), "partition": partition, "gpu": model}
            profile |= size | common
            nodes = nodes_with(draft, partition, model).values()
            if any(all(node[key] >= profile[key] for key in ("cpus", "memory_gb")) for node in nodes):
                yield profile
            else:
                lost.append(
                    f"{name}, as no such node has {profile['cpus']} CPUs and {profile['memory_gb']} GB"
                )


def _without_effect(settings: Table) -> Iterator[str]:
    templates = f"{sbatch_lines.script_template(settings)} {settings.get('batch_submit_cmd')}"
    given = [key for key, value in settings.items() if key.startswith("req_") and value]
    unused = [key for key in given if not re.search(rf"\{{[^}}]*\b{re.escape(key[4:])}\b", templates)]
    if unused:
        yield f"{', '.join(unused)}, which no #SBATCH line used"
    if lines := sbatch_lines.own_commands(settings):
        yield f"the commands in batch_script ({lines} of its lines). They can go into req_prologue"


def _gres(options: dict[str, str], lost: list[str]) -> Gres | None:
    items = options.pop("gres", "").split(",")
    items += [f"gpu:{value}" for key in GPU_OPTIONS if (value := options.pop(key, ""))]
    found = [gres for gres in read_gres(",".join(items)) if gres.amount]
    lost += [f"the resource {item}" for item in items if item and not read_gres(item)]
    lost += ["every GPU type but the first"] if len({gres.model for gres in found}) > 1 else []
    return found[0] if found else None


def _models(draft: Draft, partition: str, gres: Gres | None) -> list[str | None]:
    if not gres:
        return [None]
    models: list[str | None] = [
        model
        for model in models_in(draft, partition)
        if gres.model.lower() in ("", model.lower())
        and (gres.kind == "gpu" or "shares" in draft.settings["gpus"][model])
    ]
    if not models:
        raise ValueError(f"the partition {partition} has no {':'.join(filter(None, gres[:2]))} for notebooks")
    return models


def _size(options: dict[str, str], units: int) -> Table:
    """For each GPU. What the job left to Slurm's defaults is left out."""
    keys = ("ntasks", "ntasks-per-node", "cpus-per-task", "cpus-per-gpu", "mem", "mem-per-cpu", "mem-per-gpu")
    tasks, tasks_on_node, per_task, per_gpu, memory, per_cpu, gb_per_gpu = (
        options.pop(key, "") for key in keys
    )
    cpus = read_count(tasks or tasks_on_node or "1") * read_count(per_task or "1")
    cpus = read_count(per_gpu) * units if per_gpu else cpus
    amounts = [(memory, 1), (per_cpu, cpus), (gb_per_gpu, units)]
    gb = next((read_gb(text) * times for text, times in amounts if text), 0)
    size = {"cpus": cpus if tasks or tasks_on_node or per_task or per_gpu else 0, "memory_gb": gb}
    return {key: math.ceil(amount / units) for key, amount in size.items() if amount}
