"""The site file's Kubernetes clusters. Their profiles lie apart from Slurm's, so no code for Slurm meets one."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from pydantic import Field

from gpudesk.core.settings.site import BaseSite
from gpudesk.core.settings.values import (
    AbsolutePath,
    Count,
    Mistake,
    Name,
    SecretFile,
    Section,
    SlurmName,
    Text,
    suggest,
)

Namespace = Annotated[
    str,
    Field(
        pattern=r"^[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?$",
        description='up to 40 lower-case letters, digits and "-"',
    ),
]
Reference = Annotated[
    str,
    Field(
        pattern=r"^[a-z0-9][A-Za-z0-9_.:/@-]*$",
        description='an image like "registry.example.edu/gpudesk/base:1"',
    ),
]


class PodProfile(Section):
    title: Text
    """The card's heading."""
    description: Annotated[str, Field(max_length=300)] = ""
    """The text below the heading."""
    groups: Annotated[list[Name], Field(min_length=1)]
    """Who gets the card. What counts is the group whose rules a user has."""
    image: Name
    """The default, from the cluster's `images`."""
    gpu: SlurmName | None = None
    """A model from `[gpus]`, which is asked for as `nvidia.com/gpu`."""
    max_gpus: Count = 1
    """The most for one notebook."""
    cpus: Count
    """For each GPU. It is both the request and the limit."""
    memory_gb: Count
    """RAM, counted like `cpus`."""
    default_hours: Count = 2
    """The time limit that the card suggests."""
    node_selector: dict[str, str] = {}
    """Node labels. A cluster with several GPU models needs them."""


class Kubernetes(Section):
    namespace: Namespace = "gpudesk"
    """A namespace for gpudesk alone."""
    hub_kubeconfig: AbsolutePath = "/etc/gpudesk/kubeconfig-hub"
    """The hub's kubeconfig. Each cluster needs one of its own."""
    portal_kubeconfig: AbsolutePath = "/etc/gpudesk/kubeconfig-portal"
    """The portal's kubeconfig. Each cluster needs one of its own."""
    python: AbsolutePath = "/opt/gpudesk/venv/bin/python"
    """The Python in the images that has gpudesk."""
    images: Annotated[dict[Name, Reference], Field(min_length=1)]
    """Container references, by their names in the catalogue of images."""
    profiles: Annotated[dict[Name, PodProfile], Field(min_length=1)]
    """One table for each card that runs there. No other profile may have the same name."""


class KubernetesSite(BaseSite):
    kubernetes: dict[Name, Kubernetes] = {}
    """One table for each [Kubernetes cluster](../administer/kubernetes.md)."""

    @property
    def has_gpus_outside_slurm(self) -> bool:
        return bool(self.kubernetes) or super().has_gpus_outside_slurm

    def secret_files(self) -> dict[str, SecretFile]:
        files = super().secret_files()
        for name, cluster in self.kubernetes.items():
            files[f"kubernetes.{name}.hub_kubeconfig"] = SecretFile(Path(cluster.hub_kubeconfig), "hub")
            files[f"kubernetes.{name}.portal_kubeconfig"] = SecretFile(
                Path(cluster.portal_kubeconfig), "portal"
            )
        return files

    def profile_names(self) -> list[str]:
        return [*super().profile_names(), *(name for c in self.kubernetes.values() for name in c.profiles)]

    def profiles_of(self, group: str) -> list[str]:
        in_pods = (item for cluster in self.kubernetes.values() for item in cluster.profiles.items())
        return [*super().profiles_of(group), *(name for name, profile in in_pods if group in profile.groups)]

    def mistakes(self) -> Iterator[Mistake]:
        yield from super().mistakes()
        yield from _mistakes(self)


def _mistakes(site: KubernetesSite) -> Iterator[Mistake]:
    taken = {name: f"profiles.{name}" for name in site.profiles}
    files: dict[str, str] = {}
    for cluster_name, cluster in site.kubernetes.items():
        table = f"kubernetes.{cluster_name}"
        if cluster_name in site.partitions:
            yield Mistake(table, "A Slurm partition has this name too.", "Rename one of them.")
        for key in ("hub_kubeconfig", "portal_kubeconfig"):
            if (first := files.setdefault(getattr(cluster, key), f"{table}.{key}")) != f"{table}.{key}":
                yield Mistake(f"{table}.{key}", f"{first} is the same file.", "Give each a file of its own.")
        for name, profile in cluster.profiles.items():
            key = f"{table}.profiles.{name}"
            if taken.setdefault(name, key) != key:
                yield Mistake(key, f"[{taken[name]}] has this name too.", "Rename one of them.")
            yield from _profile(site, table, cluster, key, profile)


def _profile(
    site: KubernetesSite, table: str, cluster: Kubernetes, key: str, profile: PodProfile
) -> Iterator[Mistake]:
    for group in (group for group in profile.groups if group not in site.groups):
        yield Mistake(f"{key}.groups", f"There is no [groups.{group}].", suggest(group, site.groups))
    if profile.image not in cluster.images:
        problem = f'[{table}.images] has no "{profile.image}".'
        yield Mistake(f"{key}.image", problem, suggest(profile.image, cluster.images))
    if profile.gpu and profile.gpu not in site.gpus:
        yield Mistake(f"{key}.gpu", f"There is no [gpus.{profile.gpu}].", suggest(profile.gpu, site.gpus))
    if not profile.gpu and profile.max_gpus > 1:
        yield Mistake(f"{key}.max_gpus", "This profile has no GPU.", "Set gpu, or take max_gpus out.")
    models = {other.gpu for other in cluster.profiles.values() if other.gpu}
    if profile.gpu and len(models) > 1 and not profile.node_selector:
        yield Mistake(
            f"{key}.node_selector",
            "The cluster has several GPU models, and Kubernetes tells them apart only by their nodes' labels.",
            'Add one, like { "nvidia.com/gpu.product" = "Quadro-RTX-6000" }.',
        )
