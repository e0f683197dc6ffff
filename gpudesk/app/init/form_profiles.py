"""Profiles in place of a form, in which the old hub's users chose their job."""

from gpudesk.adapters.slurm.gres import read_gres
from gpudesk.app.init.default_profiles import models_in, nodes_with, open_partitions, profiles_for
from gpudesk.app.init.draft import Draft, Table
from gpudesk.app.init.job_profiles import gres_of, models_for, size_of
from gpudesk.app.init.losses import Loss
from gpudesk.core.wording import one_line


def profiles_for_form(draft: Draft, fixed: dict[str, str], lost: list[Loss]) -> Table:
    """For each partition and GPU model that the script's `fixed` options leave open."""
    named = [name for name in fixed.get("partition", "").split(",") if name in draft.settings["partitions"]]
    offered = {name: models_in(draft, name) for name in named or open_partitions(draft)}
    if gres := gres_of(fixed, []):
        offered = {name: [m for m in models_for(draft, name, gres) if m] for name in offered}
    profiles = {name: p for name, p in profiles_for(draft, offered).items() if p["gpu"] or not gres}
    size = size_of(fixed, gres.amount if gres else 1, [])
    for profile in profiles.values():
        nodes = nodes_with(draft, profile["partition"], profile["gpu"]).values()
        if any(all(node[key] >= amount for key, amount in size.items()) for node in nodes):
            profile |= size
        else:
            lost.append(Loss(profile["title"], "its fixed CPUs and memory for {}, as no such node has them"))
    return profiles


def profiles_for_moss(draft: Draft, partitions: Table, lost: list[Loss]) -> Table:
    """From jupyterhub_moss's `partitions`."""
    offered: dict[str, list[str]] = {}
    for name, given in partitions.items():
        if name not in draft.settings["partitions"] or not isinstance(given, dict):
            lost.append(Loss(name, "{} in its partitions, which Slurm does not have with nodes"))
            continue
        template = "gpu" if given.get("gpu") is None else str(given["gpu"]).replace("{}", "1")
        wanted = () if given.get("max_ngpus") == 0 else read_gres(template)
        offered[name] = [model for gres in wanted[:1] for model in models_for(draft, name, gres) if model]
        carried = {"description", *([] if wanted and given.get("gpu") and not offered[name] else ["gpu"])}
        carried |= set() if given.get("max_ngpus") else {"max_ngpus"}
        lost += [Loss(key, "its partitions' {}") for key in given if key not in carried]
    profiles = profiles_for(draft, offered)
    for profile in profiles.values():
        given = partitions[profile["partition"]]
        profile["description"] = one_line(str(given.get("description", "")))[:300] or profile["description"]
        if isinstance(most := given.get("max_nprocs"), int) and most > 0:
            profile["cpus"] = min(profile["cpus"], most)
    return profiles
