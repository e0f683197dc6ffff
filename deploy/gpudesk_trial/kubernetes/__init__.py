"""Real Kubernetes in the trial, for a site whose file has such a cluster."""

import base64
import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from gpudesk.app.site import Site
from gpudesk.core import deployment
from gpudesk.core.errors import Refusal
from gpudesk.features.kubernetes.manifest import manifest
from gpudesk.features.kubernetes.settings import KubernetesSite
from gpudesk_trial import containers
from gpudesk_trial.image import Stage
from gpudesk_trial.kubernetes import control, nodes, software
from gpudesk_trial.kubernetes.control import CONTROL
from gpudesk_trial.layout import RUNNING, inside, write
from gpudesk_trial.machines import Machine
from gpudesk_trial.progress import console, stage

FAILED = RUNNING / "kubelet-failed"
CREDENTIALS = RUNNING / "kubernetes-credentials"


def check(site: Site) -> None:
    if len(KubernetesSite.of(site).kubernetes) > 1 or len(nodes.of(site)) > nodes.MAX_NODES:
        raise Refusal(
            f"The trial runs one Kubernetes cluster, with at most {nodes.MAX_NODES} kinds of node.",
            "Change the site file.",
        )
    if taken := site.nodes.keys() & set(services(site)):
        raise Refusal(f"The trial needs the name {min(taken)} for Kubernetes.", "Rename that Slurm node.")


def machines(site: Site) -> list[Machine]:
    return [CONTROL, *(node.machine for node in nodes.of(site))] if KubernetesSite.of(site).kubernetes else []


def services(site: Site) -> list[str]:
    return (
        [*control.UNITS, *(node.machine.name for node in nodes.of(site))]
        if KubernetesSite.of(site).kubernetes
        else []
    )


def pending_stages(site: Site) -> list[Stage]:
    if not KubernetesSite.of(site).kubernetes:
        return []
    stages = [software.programs_stage(), *([software.images_stage()] if _has_base() else [])]
    return [one for one in stages if not one.is_done]


def start_control_plane(site: Site) -> None:
    """Ends with the hub's and the portal's kubeconfigs in place, as the cluster's administrator would leave them."""
    for name, cluster in KubernetesSite.of(site).kubernetes.items():
        if not CONTROL.is_up:
            control.boot()
        control.start(*control.UNITS)
        CONTROL.run(
            "kubectl", "apply", "--filename=-", stdin=json.dumps(manifest(KubernetesSite.of(site), name))
        )
        files = {"hub": cluster.hub_kubeconfig, "portal": cluster.portal_kubeconfig}
        write(CREDENTIALS, "\n".join(files.values()))
        for service, file in files.items():
            token = _token(cluster.namespace, f"gpudesk-{service}")
            write(inside(file), control.kubeconfig({"token": token}), 0o600)
            CONTROL.run("chown", deployment.account_of(service), file)
        claims = ["pvc", f"--namespace={cluster.namespace}", "--output=jsonpath={.items[*].status.phase}"]
        control.wait_for("kube-controller-manager", claims, lambda phases: "Pending" not in phases)


def start_built_nodes(site: Site) -> None:
    """Can run while the hub starts. On a host where it fails, the trial goes on with the control plane alone."""
    if (
        KubernetesSite.of(site).kubernetes
        and not FAILED.exists()
        and _has_base()
        and software.images_stage().is_done
    ):
        with _or_go_without_nodes(site), ThreadPoolExecutor() as threads:
            list(threads.map(lambda node: nodes.start(site, node), nodes.of(site)))


def provide_nodes(site: Site) -> None:
    """For after the image `base` has been built, which on a first run is too late for `start_built_nodes`."""
    if not KubernetesSite.of(site).kubernetes:
        return
    if not FAILED.exists():
        with _or_go_without_nodes(site):
            if not _has_base():
                raise Refusal("Pods run the container image base, which was not built.", "Mend that first.")
            if not (images := software.images_stage()).is_done:
                power_off_nodes(site)
                images.run()
    if not FAILED.exists() and not all(node.machine.is_up for node in nodes.of(site)):
        with stage("Starting Kubernetes' nodes"):
            start_built_nodes(site)
    if FAILED.exists():
        console.print(
            f"{FAILED.read_text()}\nKubernetes has no working node here, so its notebooks cannot start. "
            "The trial tries again after `gpudesk trial down`."
        )


def power_off_nodes(site: Site) -> None:
    for node in nodes.of(site):
        node.machine.power_off()


def start(site: Site, service: str) -> None:
    if node := _node(site, service):
        nodes.start(site, node)
    else:
        control.start(service)


def stop(site: Site, service: str) -> None:
    if node := _node(site, service):
        node.machine.power_off()
    else:
        CONTROL.run("systemctl", "stop", control.UNITS[service])


def log_of(site: Site, service: str) -> Path:
    machine, unit = (service, "kubelet") if _node(site, service) else (CONTROL.name, control.UNITS[service])
    return inside(f"/var/log/units/{machine}/{unit}.service")


def forget() -> None:
    """The cluster ends with its machines, and its credentials are then of no use."""
    control.forget()
    for file in CREDENTIALS.read_text().splitlines() if CREDENTIALS.exists() else []:
        inside(file).unlink(missing_ok=True)


def _node(site: Site, name: str) -> nodes.Node | None:
    return next((node for node in nodes.of(site) if node.machine.name == name), None)


def _has_base() -> bool:
    return not containers.pending_stages() and inside(containers.BUILT).exists()


@contextmanager
def _or_go_without_nodes(site: Site) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        power_off_nodes(site)
        write(FAILED, str(refusal))


def _token(namespace: str, secret: str) -> str:
    read = ["secret", secret, f"--namespace={namespace}", "--output=jsonpath={.data.token}"]
    return base64.b64decode(control.wait_for("kube-controller-manager", read)).decode()
