"""What a person is offered on Kubernetes, and the group's limits there, which Kubernetes knows nothing of."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from gpudesk.adapters.kubernetes.snapshot import Snapshot
from gpudesk.core.errors import NotAllowed
from gpudesk.core.settings.site import Group, Profile
from gpudesk.features.kubernetes.settings import KubernetesSite, PodProfile
from gpudesk.policy.availability import Availability
from gpudesk.policy.offers import Offer
from gpudesk.policy.records import NO_RECORDS, Records

NO_NODE = "None of its nodes is in service. It starts once one is back."


@dataclass(frozen=True)
class PodOffer(Offer):
    """Its profile's `partition` is the cluster's name."""

    pod_images: tuple[str, ...] = ()
    can_grow = False

    @property
    def images(self) -> list[str]:
        return list(self.pod_images)


def pod_offers(
    site: KubernetesSite, groups: Collection[str], records: Records = NO_RECORDS, user: str = ""
) -> dict[str, PodOffer]:
    group = site.group_of(groups)
    return {
        name: _offer(site, group, records.rules_of(site, user, group), cluster_name, name, profile)
        for cluster_name, cluster in site.kubernetes.items()
        for name, profile in cluster.profiles.items()
        if group and group in profile.groups
    }


def _offer(
    site: KubernetesSite, group: str, rules: Group, cluster: str, name: str, pod: PodProfile
) -> PodOffer:
    caps = {"cpus": rules.cpus_per_gpu, "memory_gb": rules.memory_gb_per_gpu} if pod.gpu else {}
    capped = {key: min(getattr(pod, key), cap) for key, cap in caps.items() if cap}
    shared_keys = pod.model_dump(include=set(Profile.model_fields))
    profile = Profile.model_validate({**shared_keys, **capped, "partition": cluster})
    most = min(pod.max_gpus, rules.max_gpus or pod.max_gpus)
    more_images = (image for image in rules.images if image in site.kubernetes[cluster].images)
    return PodOffer(
        *(name, profile, group, rules),
        account=site.names.account_of(group),
        qos="",
        gpus=range(1, most + 1) if pod.gpu else range(1),
        gpus_rule="",
        max_hours=rules.max_hours,
        gpu_hours=rules.gpu_hours,
        gpu_model=pod.gpu or "",
        pod_images=tuple(dict.fromkeys([pod.image, *more_images])),
    )


def over_limit(rules: Group, held: Sequence[int], gpus: int, in_slurm: float = 0) -> NotAllowed | None:
    """`held` has the GPUs of each of the person's pods, waiting ones too: those start without being asked again."""
    stop = "Stop a notebook there first."
    if gpus and rules.max_gpu_jobs and sum(map(bool, held)) >= rules.max_gpu_jobs:
        count = f"{rules.max_gpu_jobs} GPU notebook{'s' * (rules.max_gpu_jobs > 1)}"
        return NotAllowed(f"Your group may have {count} on Kubernetes at a time.", stop)
    if gpus and rules.max_gpus and sum(held) + in_slurm + gpus > rules.max_gpus:
        count = f"{rules.max_gpus} GPU{'s' * (rules.max_gpus > 1)}"
        has = f"{sum(held)} on Kubernetes and {in_slurm:g} in Slurm"
        return NotAllowed(
            f"You may hold {count} at a time, and you have {has}.", "Stop a notebook or a job first."
        )
    return None


def availability(profile: PodProfile, snapshot: Snapshot | None, gpus: int) -> Availability:
    if snapshot is None:
        return Availability()
    nodes = [node for node in snapshot.nodes if node.suits(profile.node_selector) and (node.gpus or not gpus)]
    obstacle = "" if any(node.in_service for node in nodes) else NO_NODE
    if not gpus:
        return Availability(obstacle=obstacle)
    free = [snapshot.free_gpus(node) for node in nodes]
    return Availability(
        free=sum(free),
        total=sum(node.gpus for node in nodes),
        waiting=len(snapshot.waiting_for(nodes)),
        wait_seconds=0 if max(free, default=0) >= gpus else None,
        obstacle=obstacle,
    )
