"""Kubernetes' nodes: a kubelet, containerd and a device plugin, in the node's own namespaces and cgroups."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w

from gpudesk.app.site import Site
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.site import GpuModel
from gpudesk.features.kubernetes.settings import KubernetesSite, PodProfile
from gpudesk_trial import cgroups, gpus, volume
from gpudesk_trial.guest.confined import identity
from gpudesk_trial.kubernetes import control
from gpudesk_trial.kubernetes.software import IMAGE, IMAGES, PAUSE_IMAGE, PROGRAMS
from gpudesk_trial.layout import GUEST, SCRIPTS, SUBNET, VENV, write
from gpudesk_trial.machines import INTERFACE, Machine

MAX_NODES, PODS_PER_NODE, FIRST_POD = 4, 30, 130
OWN = "/run/kubernetes"
SOCKET = "/run/containerd/containerd.sock"
CONFINED = f"{OWN}/confined {OWN}/host.json"
NAMESPACES = ("pid", "mnt", "net", "ipc", "uts", "cgroup")
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": f"unix://{SOCKET}",
    "authentication": {"x509": {"clientCAFile": f"{control.KEYS}/ca.crt"}},
    "clusterDNS": [control.CONTROL.address],
    "resolvConf": "",
    "maxPods": PODS_PER_NODE,
    "volumePluginDir": f"{OWN}/volume-plugins",
    "failCgroupV1": False,
    # It sets no sysctl, makes no firewall rule, and neither makes nor clears cgroups. runc gives each container one.
    "protectKernelDefaults": True,
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "makeIPTablesUtilChains": False,
    "oomScoreAdj": 0,
    # How full the host's disk or memory is must not end a pod, nor remove an image that cannot be pulled again.
    "failSwapOn": False,
    "localStorageCapacityIsolation": False,
    "evictionHard": {"memory.available": "0%"},
    "imageGCHighThresholdPercent": 100,
    "nodeStatusUpdateFrequency": "2s",
}
CONTAINERD = {
    "version": 2,
    "disabled_plugins": [
        "io.containerd.internal.v1.opt",
        # They probe the host's kernel, and the first runs modprobe.
        *(f"io.containerd.snapshotter.v1.{name}" for name in ("aufs", "btrfs", "devmapper", "zfs")),
    ],
    "plugins": {
        "io.containerd.grpc.v1.cri": {
            "sandbox_image": PAUSE_IMAGE,
            "restrict_oom_score_adj": True,
            # It would load a profile into the host's kernel.
            "disable_apparmor": True,
            "cni": {"bin_dir": "/usr/lib/cni", "conf_dir": f"{OWN}/cni"},
            "containerd": {
                "runtimes": {
                    "runc": {
                        "runtime_type": "io.containerd.runc.v2",
                        "options": {"BinaryName": f"{OWN}/runc"},
                    }
                }
            },
        }
    },
}


@dataclass(frozen=True)
class Node:
    index: int
    cpus: int
    memory_gb: int
    gpus: list[GpuModel]
    labels: dict[str, str]

    @property
    def machine(self) -> Machine:
        return Machine(f"k{self.index + 1}", control.CONTROL.number + 1 + self.index)


def of(site: Site) -> list[Node]:
    """One for each kind that the profiles ask for, with as many GPUs as one pod may have."""
    kinds: dict[str, list[PodProfile]] = {}
    for cluster in KubernetesSite.of(site).kubernetes.values():
        for profile in cluster.profiles.values():
            kinds.setdefault(f"{profile.gpu} {sorted(profile.node_selector.items())}", []).append(profile)
    return [_node_for(site, index, profiles) for index, profiles in enumerate(kinds.values())]


def _node_for(site: Site, index: int, profiles: list[PodProfile]) -> Node:
    size, model = max(profile.max_gpus for profile in profiles), profiles[0].gpu
    # With room to spare, so that the GPUs run out first.
    cpus = 4 * size * max(profile.cpus for profile in profiles)
    memory_gb = 4 * size * max(profile.memory_gb for profile in profiles)
    return Node(index, cpus, memory_gb, [site.gpus[model]] * size if model else [], profiles[0].node_selector)


def start(site: Site, node: Node) -> None:
    if not node.machine.is_up:
        _boot(site, node)
    node.machine.run("systemctl", "start", "containerd", "kubelet", "device-plugin")
    name = node.machine.name
    control.wait_for(name, ["node", name, "--output=json"], lambda text: _takes_pods(node, json.loads(text)))


def _takes_pods(node: Node, entry: dict[str, Any]) -> bool:
    conditions = {one["type"]: one["status"] for one in entry["status"].get("conditions", [])}
    taints = {taint["key"] for taint in entry["spec"].get("taints", [])}
    return (
        conditions.get("Ready") == "True"
        and not taints & {"node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"}
        and int(entry["status"].get("allocatable", {}).get("nvidia.com/gpu", 0)) == len(node.gpus)
    )


def _boot(site: Site, node: Node) -> None:
    machine = node.machine
    machine.power_off()
    try:
        if not (claimed := cgroups.claimed()):
            raise FileNotFoundError("the trial has none")
        confinement = claimed.for_kubelets()
        own_cgroups = confinement.folders_for(machine)
    except OSError as error:
        raise Refusal(
            f"A kubelet needs cgroups of its own: {error}.",
            "Run the trial on a host that gives it some, without GPUDESK_TRIAL_CGROUPS=off.",
        ) from None
    machine.boot(own_cgroups)
    machine.plug_into(INTERFACE)
    if site.storage.quotas:
        volume.mount_on(machine)
    confinement.mount_on(machine)
    gpus.simulate(machine, node.gpus)
    _write_configuration(node, own_cgroups)
    machine.run(
        "sh",
        "-ec",
        f"""{OWN}/prepare {node.cpus} {node.memory_gb}
        ip link add pods address 02:00:00:00:00:{machine.number:02x} up type bridge
        ip address flush eth0
        ip link set eth0 master pods
        ip address add {machine.address}/24 dev pods
        systemctl start containerd
        for image in {IMAGES}/*.tar; do ctr --namespace=k8s.io images import $image; done""",
    )
    for cluster in KubernetesSite.of(site).kubernetes.values():
        if "base" in cluster.images:
            machine.run(
                "ctr", "--namespace=k8s.io", "images", "tag", "--force", IMAGE, cluster.images["base"]
            )
    # Made anew, so that what its last life reported is not taken for this one's. A kubelet may not set every label.
    entry = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": machine.name, "labels": node.labels}}
    machine.run("kubectl", "replace", "--force", "--filename=-", stdin=json.dumps(entry))
    machine.mark_up()


def _write_configuration(node: Node, own_cgroups: list[Path]) -> None:
    machine, first_pod = node.machine, FIRST_POD + node.index * PODS_PER_NODE
    # Pods join the machines' own network, so nothing has to be routed.
    addresses = {
        "type": "host-local",
        "subnet": f"{SUBNET}.0/24",
        "rangeStart": f"{SUBNET}.{first_pod}",
        "rangeEnd": f"{SUBNET}.{first_pod + PODS_PER_NODE - 1}",
    }
    network = {"cniVersion": "1.0.0", "name": "pods", "type": "bridge", "bridge": "pods", "ipam": addresses}
    files = {
        "cni/pods.conf": json.dumps(network),
        "containerd.toml": tomli_w.dumps(CONTAINERD),
        "runc": (GUEST / "runc.py").read_text(),
        "device_plugin.py": (GUEST / "device_plugin.py").read_text(),
        "kubeconfig": control.kubeconfig_for(machine.name, f"/O=system:nodes/CN=system:node:{machine.name}"),
        "kubelet.json": json.dumps(KUBELET),
        "prepare": (SCRIPTS / "kubernetes-node.sh").read_text(),
        "confined": (GUEST / "confined.py").read_text(),
        "host.json": json.dumps(host_facts(own_cgroups)),
    }
    for name, content in files.items():
        write(machine.path(f"{OWN}/{name}"), content, 0o700)
    kubelet = f"{PROGRAMS}/bin/kubelet --config={OWN}/kubelet.json --kubeconfig={OWN}/kubeconfig"
    control.write_unit("containerd", f"{CONFINED} containerd --config={OWN}/containerd.toml", SOCKET)
    control.write_unit("kubelet", f"{CONFINED} {kubelet}", ":10250")
    control.write_unit("device-plugin", f"{VENV}/bin/python -I {OWN}/device_plugin.py")


def host_facts(own_cgroups: list[Path]) -> dict[str, Any]:
    """What confined.py must not find on the node, and the only cgroups that it may."""
    namespaces = {name: identity(Path("/proc/self/ns", name)) for name in NAMESPACES}
    return {"namespaces": namespaces, "dev": identity(Path("/dev")), "cgroups": [*map(identity, own_cgroups)]}
