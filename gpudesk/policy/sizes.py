"""How a node's CPUs and RAM are divided, so that no job leaves another GPU without its own.

Each GPU has what its cards ask for. Jobs without a GPU get half of the rest, and the GPUs equal parts of what remains.
"""

from typing import NamedTuple

from gpudesk.core.settings.site import BaseSite, Profile
from gpudesk.policy.offers import Offer

# Where little is spare, this many notebooks without a GPU come before larger jobs.
FEWEST_PLACES = 8


class Size(NamedTuple):
    cpus: int
    memory_gb: int

    def holds(self, other: "Size") -> bool:
        return self.cpus >= other.cpus and self.memory_gb >= other.memory_gb


def usual(profile: Profile, gpus: int = 1) -> Size:
    return Size(profile.cpus * max(1, gpus), profile.memory_gb * max(1, gpus))


def _most(sizes: list[Size]) -> Size:
    return Size(*map(max, zip(Size(0, 0), Size(0, 0), *sizes, strict=True)))


def _without_gpu(site: BaseSite, partition: str) -> list[Profile]:
    return [p for p in site.profiles.values() if p.partition == partition and not p.gpu]


def _usual_for(site: BaseSite, node: str, model: str) -> Size:
    """One whole GPU's, through whichever partition."""
    profiles = (p for p in site.profiles.values() if p.gpu == model)
    return _most([usual(p, site.per_gpu(p)) for p in profiles if node in site.partitions[p.partition].nodes])


def _spare(site: BaseSite, name: str) -> Size:
    node = site.nodes[name]
    cpus, memory_gb = node.cpus, node.memory_gb
    for model, gpus in node.gpus.items():
        each = _usual_for(site, name, model)
        cpus, memory_gb = cpus - gpus * each.cpus, memory_gb - gpus * each.memory_gb
    return Size(max(0, cpus), max(0, memory_gb))


def _partitions_without_gpu(site: BaseSite, node: str) -> list[str]:
    return [name for name, one in site.partitions.items() if node in one.nodes and _without_gpu(site, name)]


def _kept_for(site: BaseSite, partition: str, name: str) -> Size:
    """The part of a node that is for a partition's jobs without a GPU."""
    spare, profiles = _spare(site, name), _without_gpu(site, partition)
    if not any(_usual_for(site, name, model).cpus for model in site.nodes[name].gpus):
        return spare
    one, partitions = (
        _most([usual(profile) for profile in profiles]),
        len(_partitions_without_gpu(site, name)),
    )
    cpus, memory_gb = (
        min(left, max(left // 2, FEWEST_PLACES * each)) // partitions
        for left, each in zip(spare, one, strict=True)
    )
    return Size(spare.cpus if site.partitions[partition].shares_cpus else cpus, memory_gb)


def oversubscribed(site: BaseSite) -> set[str]:
    """Slurm gives a node either to partitions that allow sharing or to the others, so it spreads by common nodes."""
    found = {name for name, one in site.partitions.items() if one.shares_cpus}
    while True:
        nodes = {node for name in found for node in site.partitions[name].nodes}
        if (more := {name for name, one in site.partitions.items() if nodes & set(one.nodes)}) == found:
            return found
        found = more


def room_without_gpus(site: BaseSite, partition: str) -> Size:
    """For all such jobs together, and at least for one."""
    parts = (_kept_for(site, partition, name) for name in site.partitions[partition].nodes)
    return _most([Size(*map(sum, zip(*parts, strict=True))), *map(usual, _without_gpu(site, partition))])


def places_without_gpus(site: BaseSite, profile: Profile) -> int:
    """How many notebooks of a profile fit into that room."""
    cpus, memory_gb = room_without_gpus(site, profile.partition)
    return min(cpus // profile.cpus, memory_gb // profile.memory_gb if profile.memory_gb else cpus)


def room_for_one_person(site: BaseSite, partition: str) -> Size:
    """Half, or one person could keep everyone else from their files. Of editors, one for each of their servers."""
    cpus, memory_gb = (amount // 2 for amount in room_without_gpus(site, partition))
    profiles = _without_gpu(site, partition)
    if site.editor and profiles == [site.profiles[site.editor]]:
        editors = usual(profiles[0], 1 + site.hub.named_servers)
        cpus, memory_gb = min(cpus, editors.cpus), min(memory_gb, editors.memory_gb)
    return _most([Size(cpus, memory_gb), *map(usual, profiles)])


def _for_each_gpu(site: BaseSite, name: str, model: str) -> Size:
    cpus, memory_gb = _spare(site, name)
    for partition in _partitions_without_gpu(site, name):
        kept = _kept_for(site, partition, name)
        cpus -= 0 if site.partitions[partition].shares_cpus else kept.cpus
        memory_gb -= kept.memory_gb
    own, gpus = _usual_for(site, name, model), sum(site.nodes[name].gpus.values())
    return Size(own.cpus + cpus // gpus, own.memory_gb + memory_gb // gpus)


def by_node(site: BaseSite, profile: Profile, gpus: int) -> dict[str, Size]:
    """The most that one job may take of each node on which it can run."""
    found = {}
    for name, places in site.places_for(profile).items():
        if places >= max(1, gpus) and profile.gpu:
            each = _for_each_gpu(site, name, profile.gpu)
            found[name] = Size(*(amount * gpus // site.per_gpu(profile) for amount in each))
        elif places >= max(1, gpus):
            found[name] = _kept_for(site, profile.partition, name)
    return {name: _most([size, usual(profile, gpus)]) for name, size in found.items()}


def largest_for_a_gpu(site: BaseSite, profile: Profile) -> Size:
    """A whole one, whatever the group's rules."""
    gpus = site.per_gpu(profile)
    return _most([usual(profile, gpus), *by_node(site, profile, gpus).values()])


def largest(site: BaseSite, offer: Offer, gpus: int) -> Size:
    """By the nodes, the group's rules and Slurm's own limits."""
    profile, rules, allowed = offer.profile, offer.rules, offer.job_limits
    if not offer.can_grow:
        return usual(profile, gpus)
    by_rules = (
        cap and cap * max(1, gpus) // offer.per_gpu for cap in (rules.cpus_per_gpu, rules.memory_gb_per_gpu)
    )
    caps = [_most(list(by_node(site, profile, gpus).values())), tuple(by_rules)]
    caps += [] if profile.gpu else [room_for_one_person(site, profile.partition)]
    caps += [(allowed.cpus, allowed.memory_mb and allowed.memory_mb // 1024)] if allowed else []
    cpus, memory_gb = (min(cap for cap in each if cap is not None) for each in zip(*caps, strict=True))
    return _most([Size(cpus, memory_gb if profile.memory_gb else 0), usual(profile, gpus)])
