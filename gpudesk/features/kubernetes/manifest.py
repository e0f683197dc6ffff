"""What a cluster's administrator applies once: the namespace, gpudesk's accounts and their rights, and the folders."""

import hashlib
from pathlib import PurePosixPath
from typing import Any

from gpudesk.features.kubernetes.settings import KubernetesSite

NOTEBOOK_ACCOUNT = "gpudesk-notebook"
RBAC = "rbac.authorization.k8s.io"
Object = dict[str, Any]
# Other namespaces' pods hold GPUs too, which the launch page has to know.
SEE_THE_CLUSTER = {"apiGroups": [""], "resources": ["nodes", "pods"], "verbs": ["list"]}
CHECK_A_POD = {"apiGroups": ["authentication.k8s.io"], "resources": ["tokenreviews"], "verbs": ["create"]}
RUN_PODS = [
    {"apiGroups": [""], "resources": ["pods"], "verbs": ["create", "delete"]},
    {"apiGroups": [""], "resources": ["persistentvolumeclaims"], "verbs": ["list"]},
]


def claims(site: KubernetesSite) -> dict[str, PurePosixPath]:
    """The folders that pods may mount, by the names of their claims."""
    folders = {"homes": PurePosixPath(site.storage.homes), "shared": PurePosixPath(site.storage.shared)}
    for data_set in site.data_sets():
        if not any(PurePosixPath(data_set.path).is_relative_to(folder) for folder in folders.values()):
            # By its path, because a bound volume cannot be changed.
            name = f"data-{hashlib.sha256(data_set.path.encode()).hexdigest()[:10]}"
            folders[name] = PurePosixPath(data_set.path)
    return folders


def manifest(site: KubernetesSite, cluster: str) -> Object:
    namespace = site.kubernetes[cluster].namespace
    # The API server then refuses a pod that is privileged, runs as root or mounts a node's own files.
    restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
    items = [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, "labels": restricted}},
        _object("ServiceAccount", NOTEBOOK_ACCOUNT, namespace, automountServiceAccountToken=False),
        *_account("gpudesk-hub", namespace, [SEE_THE_CLUSTER, CHECK_A_POD]),
        *_role("Role", "gpudesk-hub", "gpudesk-hub", namespace, RUN_PODS),
        *_account("gpudesk-portal", namespace, [SEE_THE_CLUSTER]),
        *(item for name, folder in claims(site).items() for item in _volume(name, namespace, folder)),
    ]
    return {"apiVersion": "v1", "kind": "List", "items": items}


def _object(kind: str, name: str, namespace: str | None, **fields: Any) -> Object:
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    return {
        "apiVersion": f"{RBAC}/v1" if "Role" in kind else "v1",
        "kind": kind,
        "metadata": metadata,
        **fields,
    }


def _account(name: str, namespace: str, rules: list[Object]) -> list[Object]:
    token = _object("Secret", name, namespace, type="kubernetes.io/service-account-token")
    token["metadata"]["annotations"] = {"kubernetes.io/service-account.name": name}
    return [
        _object("ServiceAccount", name, namespace),
        token,
        *_role("ClusterRole", f"{name}-{namespace}", name, namespace, rules),
    ]


def _role(kind: str, name: str, account: str, namespace: str, rules: list[Object]) -> list[Object]:
    within = namespace if kind == "Role" else None
    return [
        _object(kind, name, within, rules=rules),
        _object(
            f"{kind}Binding",
            name,
            within,
            roleRef={"apiGroup": RBAC, "kind": kind, "name": name},
            subjects=[{"kind": "ServiceAccount", "name": account, "namespace": namespace}],
        ),
    ]


def _volume(name: str, namespace: str, folder: PurePosixPath) -> list[Object]:
    """For nodes that mount the folder where Slurm's nodes do. The size is required, and limits nothing."""
    volume, size = f"{namespace}-{name}", {"storage": "1Ti"}
    both = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
    source = {
        "capacity": size,
        "claimRef": {"namespace": namespace, "name": name},
        "hostPath": {"path": str(folder), "type": "Directory"},
        "persistentVolumeReclaimPolicy": "Retain",
    }
    claim = {"volumeName": volume, "resources": {"requests": size}}
    return [
        _object("PersistentVolume", volume, None, spec=both | source),
        _object("PersistentVolumeClaim", name, namespace, spec=both | claim),
    ]
