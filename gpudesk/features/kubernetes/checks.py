"""A Kubernetes cluster, with the hub's rights and with the portal's. No pod is started."""

import contextlib
import logging
from collections.abc import AsyncIterator, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from gpudesk.adapters.kubernetes.snapshot import GPU, Snapshot
from gpudesk.core.errors import Refusal
from gpudesk.core.verdict import Check, Evidence, Verdict, failed, ok, some, summed_up, warning
from gpudesk.features.kubernetes.clients import client_for
from gpudesk.features.kubernetes.manifest import NOTEBOOK_ACCOUNT, claims
from gpudesk.features.kubernetes.settings import KubernetesSite

if TYPE_CHECKING:
    from gpudesk.adapters.kubernetes.client import Client


def mend(cluster: str) -> str:
    return f"Check the API server and the kubeconfig, and run `gpudesk site kubernetes {cluster} | kubectl apply -f -`."


@contextlib.asynccontextmanager
async def _connected(
    site: KubernetesSite, cluster: str, service: str
) -> AsyncIterator[tuple["Client", Snapshot]]:
    client = client_for(site, cluster, service, logging.Logger("unheard", logging.ERROR))
    try:
        if (snapshot := await client.snapshot.recent(0)) is None:
            assert client.snapshot.problem
            raise client.snapshot.problem
        yield client, snapshot
    except Refusal as refusal:
        raise Refusal(refusal.cause, mend(cluster)) from None
    finally:
        await client.close()


async def for_portal(site: KubernetesSite, cluster: str, _: Evidence) -> Verdict:
    async with _connected(site, cluster, "portal"):
        return ok("The portal sees its pods and nodes.")


async def for_hub(site: KubernetesSite, cluster: str, _: Evidence) -> Verdict:
    async with _connected(site, cluster, "hub") as (client, snapshot):
        await client.create(_test_pod(next(iter(site.kubernetes[cluster].images.values()))), dry_run=True)
        await client.pod_behind("no-token")
        unbound = claims(site).keys() - await client.bound_claims()
    problems = (
        [failed(f"These volume claims are not bound: {some(unbound)}.", mend(cluster))] if unbound else []
    )
    problems += _without_nodes(site, cluster, snapshot)
    return summed_up(
        problems, ok(f"The hub may start pods. Nodes: {some([n.name for n in snapshot.nodes])}.")
    )


def _without_nodes(site: KubernetesSite, cluster: str, snapshot: Snapshot) -> Iterator[Verdict]:
    for name, profile in site.kubernetes[cluster].profiles.items():
        nodes = [n for n in snapshot.nodes if n.suits(profile.node_selector) and (n.gpus or not profile.gpu)]
        look = f"See `kubectl describe nodes` for their labels, their state and {GPU}."
        if not any(node.in_service for node in nodes):
            yield failed(f"No node in service suits the profile {name}.", look)
        elif profile.gpu and (most := max(node.gpus for node in nodes)) < profile.max_gpus:
            yield warning(
                f"The profile {name} offers {profile.max_gpus} GPUs, and no node has over {most}.", look
            )


def _test_pod(image: str) -> dict[str, Any]:
    unprivileged = {
        "runAsNonRoot": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    limits = {"cpu": 1, "memory": "1Gi"}
    container = {
        "name": "test",
        "image": image,
        "securityContext": unprivileged,
        "resources": {"limits": limits},
    }
    return {
        "metadata": {"name": "gpudesk-doctor"},
        "spec": {"serviceAccountName": NOTEBOOK_ACCOUNT, "containers": [container]},
    }


def checks(site: KubernetesSite) -> Iterator[Check]:
    for cluster in site.kubernetes:
        of_cluster = partial(Check, mend=mend(cluster), server=cluster)
        yield of_cluster("kubernetes", partial(for_hub, site, cluster), service="hub")
        yield of_cluster("kubernetes-portal", partial(for_portal, site, cluster), service="portal")
