"""A cluster's pods and nodes at one moment, read from the API's JSON."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

GPU = "nvidia.com/gpu"
# The annotations by which a pod says whose it is.
# A token that a pod is given for this is of no use at the API server.
AUDIENCE = "gpudesk"
SITE, USER, ACCOUNT, MODEL = (f"gpudesk/{key}" for key in ("site", "user", "account", "gpu"))


class Pod(NamedTuple):
    name: str
    phase: str = "Pending"
    gpus: int = 0
    node: str = ""
    address: str = ""
    node_selector: Mapping[str, str] = {}
    notes: Mapping[str, str] = {}
    created: float = 0
    started: float | None = None
    """When its node took it. The time limit counts from here."""
    seconds: int | None = None
    finished: float | None = None
    """When its container ended, or else when it was told to."""
    is_deleted: bool = False
    unschedulable: str = ""
    """The scheduler's words."""
    reason: str = ""
    """Kubernetes' one word for why it has ended, or why its container has not started."""
    message: str = ""
    exit_code: int | None = None

    @property
    def has_ended(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def is_waiting(self) -> bool:
        return not (self.node or self.has_ended or self.is_deleted)

    @property
    def ends_at(self) -> float | None:
        return self.started + self.seconds if self.started and self.seconds else None


class Node(NamedTuple):
    name: str
    gpus: int
    labels: Mapping[str, str] = {}
    in_service: bool = True

    def suits(self, selector: Mapping[str, str]) -> bool:
        return selector.items() <= self.labels.items()


class Snapshot(NamedTuple):
    own: Mapping[str, Pod]
    """This site's notebooks, by name."""
    others: list[Pod]
    """Everyone else's pods that hold a GPU or want one."""
    nodes: list[Node]
    asked_at: float

    def _active(self) -> list[Pod]:
        return [pod for pod in (*self.own.values(), *self.others) if not pod.has_ended]

    def free_gpus(self, node: Node) -> int:
        held = sum(pod.gpus for pod in self._active() if pod.node == node.name)
        return max(0, node.gpus - held) if node.in_service else 0

    def waiting_for(self, nodes: list[Node]) -> list[Pod]:
        """The pods without a node that want GPUs which one of these nodes could give."""
        return [
            pod
            for pod in self._active()
            if pod.is_waiting
            and any(0 < pod.gpus <= node.gpus and node.suits(pod.node_selector) for node in nodes)
        ]

    def others_wait_for(self, pod: Pod) -> bool:
        """Whether another's pod lacks GPUs that this one's node has."""
        waiting = self.waiting_for([node for node in self.nodes if node.name == pod.node])
        return bool(pod.gpus) and any(
            f"Insufficient {GPU}" in other.unschedulable and other.notes.get(USER) != pod.notes.get(USER)
            for other in waiting
        )


def read_pod(entry: dict[str, Any]) -> Pod:
    about, spec, status = entry["metadata"], entry["spec"], entry.get("status", {})
    conditions = {one["type"]: one for one in status.get("conditions", [])}
    # A site may add containers beside the notebook's, and the API sorts their states by name.
    states = {one["name"]: one.get("state", {}) for one in status.get("containerStatuses", [])}
    state = states.get(spec["containers"][0]["name"], {})
    terminated, disruption = state.get("terminated", {}), conditions.get("DisruptionTarget", {})
    causes: list[dict[str, str]] = [
        disruption if disruption.get("status") == "True" else {},
        status,
        terminated,
        state.get("waiting", {}),
    ]
    cause = next((one for one in causes if one.get("reason")), {})
    gone_by = _time(about.get("deletionTimestamp"))
    scheduled = conditions.get("PodScheduled", {})
    return Pod(
        name=about["name"],
        phase=status.get("phase", "Pending"),
        gpus=sum(_gpus(one.get("resources", {}).get("limits", {})) for one in spec["containers"]),
        node=spec.get("nodeName", ""),
        address=status.get("podIP", ""),
        node_selector=spec.get("nodeSelector", {}),
        notes={k: v for k, v in about.get("annotations", {}).items() if k in (SITE, USER, ACCOUNT, MODEL)},
        created=_time(about["creationTimestamp"]) or 0,
        started=_time(status.get("startTime")),
        seconds=spec.get("activeDeadlineSeconds"),
        finished=_time(terminated.get("finishedAt"))
        or (gone_by and gone_by - about.get("deletionGracePeriodSeconds", 0)),
        is_deleted=gone_by is not None,
        unschedulable=scheduled.get("message", "") if scheduled.get("status") == "False" else "",
        reason=cause.get("reason", ""),
        message=cause.get("message", ""),
        exit_code=terminated.get("exitCode"),
    )


def read_node(entry: dict[str, Any]) -> Node:
    status = entry.get("status", {})
    is_ready = any((one["type"], one["status"]) == ("Ready", "True") for one in status.get("conditions", []))
    return Node(
        entry["metadata"]["name"],
        _gpus(status.get("allocatable", {})),
        entry["metadata"].get("labels", {}),
        is_ready and not entry.get("spec", {}).get("unschedulable"),
    )


def _gpus(resources: Mapping[str, str]) -> int:
    """Kubernetes writes 1000 as "1k", and anyone's pod may ask for that many."""
    amount = resources.get(GPU, "0")
    return int(amount) if amount.isdigit() else 1000


def _time(text: str | None) -> float | None:
    # A container that never ran is given the year 1970.
    return (datetime.fromisoformat(text).timestamp() or None) if text else None
