"""A notebook's pod, as settings for kubespawner. Nothing in it is secret: the pod enrols to get its token."""

from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from gpudesk.adapters.freeipa.people import Person
from gpudesk.adapters.kubernetes.snapshot import ACCOUNT, AUDIENCE, GPU, MODEL, SITE, USER
from gpudesk.adapters.slurm.job_request import Resources, Startup
from gpudesk.adapters.slurm.tag import Tag
from gpudesk.adapters.unix_accounts import UnixAccounts
from gpudesk.core.errors import Refusal
from gpudesk.core.user_ids import FIRST_PERSONAL_UID
from gpudesk.features.kubernetes.manifest import NOTEBOOK_ACCOUNT, claims
from gpudesk.features.kubernetes.settings import KubernetesSite

JOB_FOLDER, TOKEN_FOLDER = "/run/gpudesk/job", "/run/gpudesk/enrolment"


class Identity(NamedTuple):
    name: str
    uid: int
    gid: int
    home: str
    groups: Mapping[str, int]


class PodRequest(NamedTuple):
    tag: Tag
    profile: str
    resources: Resources
    startup: Startup
    identity: Identity
    image: str
    folders: Mapping[str, bool]
    """Those to mount, and whether read-only."""


def pod_name(tag: Tag) -> str:
    return f"notebook-{tag.launch}"


def identity_of(person: Person, accounts: UnixAccounts) -> Identity:
    """Blocks. The groups are FreeIPA's word of just now, and only their numbers are SSSD's."""
    try:
        account = accounts.by_name(person.name)
    except KeyError:
        raise Refusal("The hub's machine cannot look your account up.", "Tell the administrator.") from None
    # One that is not POSIX has no number. A low number is a local group's that has the same name.
    numbers = {
        name: gid for name in sorted(person.groups) if (gid := _gid(accounts, name)) >= FIRST_PERSONAL_UID
    }
    return Identity(person.name, person.uid, account.pw_gid, account.pw_dir, numbers)


def _gid(accounts: UnixAccounts, group: str) -> int:
    try:
        return accounts.gid_of(group)
    except KeyError:
        return -1


def folders_to_mount(
    home: str, shared: str, data: Collection[str], owned: Collection[str]
) -> dict[str, bool]:
    """Whether each is read-only. `owned` are the folders of the user's own data sets. Blocks.

    The kubelet mounts as root, and under root_squash cannot reach what lies in a closed folder. A data set there is
    reached with the user's rights, which let only its owner write. So its owner gets the closed folder read-only.
    """
    writable = dict.fromkeys([_reachable(home), shared], False)
    reached = {folder: _reachable(folder) for folder in data}
    read_only = {top: True for folder, top in reached.items() if top == folder or folder in owned}
    # Without its closed folder, a data set in a home would have no mount at all.
    others = {top: True for top in reached.values() if not PurePosixPath(top).is_relative_to(shared)}
    return others | read_only | writable


def _reachable(folder: str) -> str:
    """The folder, or the closed one that holds it. The hub's account is as much an outsider as a squashed root."""
    try:
        Path(folder).stat()
    except PermissionError:
        return _reachable(str(Path(folder).parent))
    except OSError:
        pass  # The launcher checks it as the user, and says what is wrong.
    return folder


def settings_for(site: KubernetesSite, request: PodRequest) -> dict[str, Any]:
    """The values that are mappings are to be merged with the administrator's own."""
    wanted, who, startup = request.resources, request.identity, request.startup
    cluster = site.kubernetes[wanted.partition]
    # The runtime would enter a working folder as root, whom NFS may keep out.
    start = ["/bin/bash", "-c", 'cd && exec "$@"', "start"]
    start += [cluster.python, "-I", "-m", "gpudesk_notebook.start"]
    start += [f"{startup.enrolment_url}/pod", startup.hub_fingerprint, request.tag.launch]
    notes = {SITE: site.id, USER: who.name, ACCOUNT: wanted.account, MODEL: wanted.gpu_model}
    volumes, mounts = _volumes(site, request)
    return {
        "namespace": cluster.namespace,
        "pod_name": pod_name(request.tag),
        "image": request.image,
        "cmd": start,
        "working_dir": "/",
        "service_account": NOTEBOOK_ACCOUNT,
        "automount_service_account_token": False,
        "uid": who.uid,
        "gid": who.gid,
        "supplemental_gids": sorted(set(who.groups.values())),
        # Kubernetes would give every file on the volumes to this group.
        "fs_gid": None,
        "privileged": False,
        "allow_privilege_escalation": False,
        "container_security_context": {"runAsNonRoot": True, "capabilities": {"drop": ["ALL"]}},
        "pod_security_context": {"seccompProfile": {"type": "RuntimeDefault"}},
        "cpu_guarantee": wanted.cpus,
        "cpu_limit": wanted.cpus,
        "mem_guarantee": wanted.memory_gb * 2**30,
        "mem_limit": wanted.memory_gb * 2**30,
        "extra_resource_limits": {GPU: str(wanted.gpus)} if wanted.gpus else {},
        "node_selector": cluster.profiles[request.profile].node_selector,
        "tolerations": {GPU: {"key": GPU, "operator": "Exists", "effect": "NoSchedule"}}
        if wanted.gpus
        else {},
        "extra_annotations": notes | _account_files(who),
        "volumes": volumes,
        "volume_mounts": mounts,
        "extra_pod_config": {
            "activeDeadlineSeconds": wanted.minutes * 60,
            "enableServiceLinks": False,
            # Process 1 is then the pod's own, which reaps what kernels and terminals leave behind.
            "shareProcessNamespace": True,
        },
        "extra_container_config": {"terminationMessagePolicy": "FallbackToLogsOnError"},
    }


def environment_for(request: PodRequest) -> dict[str, str]:
    who, gpus = request.identity, request.resources.gpus
    return {
        "HOME": who.home,
        "USER": who.name,
        "LOGNAME": who.name,
        "SHELL": "/bin/bash",
        "GPUDESK_POD": pod_name(request.tag),
        "GPUDESK_POD_TOKEN": f"{TOKEN_FOLDER}/token",
        "GPUDESK_JOB_FOLDER": JOB_FOLDER,
        # A pod's GPUs count from 0. One without any would get all of its node's if its image said so.
        **(
            {"CUDA_VISIBLE_DEVICES": ",".join(map(str, range(gpus)))}
            if gpus
            else {"NVIDIA_VISIBLE_DEVICES": "void"}
        ),
    }


def _account_files(who: Identity) -> dict[str, str]:
    """A pod has no SSSD, and ssh, git and whoami want names."""
    me = f"{who.name}:x:{who.uid}:{who.gid}::{who.home}:/bin/bash\n"
    groups = "".join(f"{name}:x:{gid}:{who.name}\n" for name, gid in who.groups.items())
    own_group = "" if who.gid in who.groups.values() else f"{who.name}:x:{who.gid}:\n"
    return {
        "gpudesk/passwd": f"root:x:0:0::/root:/bin/bash\n{me}",
        "gpudesk/group": f"root:x:0:\n{own_group}{groups}",
    }


def _volumes(site: KubernetesSite, request: PodRequest) -> tuple[dict[str, Any], dict[str, Any]]:
    """Each folder lies where it does on Slurm's nodes, so links lead to it and its parents' permissions hold."""
    files = [
        {"path": file, "fieldRef": {"fieldPath": f"metadata.annotations['gpudesk/{file}']"}}
        for file in ("passwd", "group")
    ]
    token = {"serviceAccountToken": {"audience": AUDIENCE, "path": "token"}}
    volumes: dict[str, Any] = {
        "job": {"emptyDir": {"medium": "Memory"}},
        # The default of 64 MB is too little for a data loader's workers.
        "shm": {"emptyDir": {"medium": "Memory"}},
        "enrolment": {"projected": {"sources": [token]}},
        "account": {"downwardAPI": {"items": files}},
    }
    mounts: dict[str, dict[str, Any]] = {
        JOB_FOLDER: {"name": "job"},
        "/dev/shm": {"name": "shm"},
        TOKEN_FOLDER: {"name": "enrolment", "readOnly": True},
        "/etc/passwd": {"name": "account", "subPath": "passwd", "readOnly": True},
        "/etc/group": {"name": "account", "subPath": "group", "readOnly": True},
    }
    for folder, read_only in request.folders.items():
        claim, within = _claim_for(site, PurePosixPath(folder))
        volumes[claim] = {"persistentVolumeClaim": {"claimName": claim}}
        mounts[_literal(str(PurePosixPath(folder)))] = {
            "name": claim,
            "subPath": _literal(within),
            "readOnly": read_only,
        }
    return (
        {f"gpudesk-{name}": {"name": name, **source} for name, source in volumes.items()},
        {f"gpudesk-{path}": {"mountPath": path, **mount} for path, mount in mounts.items()},
    )


def _claim_for(site: KubernetesSite, folder: PurePosixPath) -> tuple[str, str]:
    holding = {top: name for name, top in claims(site).items() if folder.is_relative_to(top)}
    if not holding:
        raise Refusal(
            f"Pods cannot mount {folder}, which is in neither storage.homes nor storage.shared.",
            "Choose another profile, and tell the administrator.",
        )
    top = max(holding, key=lambda path: len(path.parts))
    return holding[top], "/".join(folder.relative_to(top).parts)


def _literal(text: str) -> str:
    """kubespawner takes a volume's every string for a template, and users name their data sets' folders."""
    return text.replace("{", "{{").replace("}", "}}")
