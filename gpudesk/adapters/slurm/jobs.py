"""Jobs, and how to read them from squeue."""

import os
from functools import lru_cache
from typing import NamedTuple

from gpudesk.adapters.slurm.cloud_consent import read_consent
from gpudesk.adapters.slurm.gres import read_gres, total
from gpudesk.adapters.slurm.tag import Tag, read_mail, read_tag
from gpudesk.core.names import is_best_effort

# Any other state, even one that gpudesk has never seen, means that the job still exists.
FINAL_STATES = frozenset(
    {
        "BOOT_FAIL",
        "CANCELLED",
        "COMPLETED",
        "DEADLINE",
        "FAILED",
        "NODE_FAIL",
        "OUT_OF_MEMORY",
        "PREEMPTED",
        "TIMEOUT",
    }
)
WAITING_STATES = frozenset(
    {"PENDING", "REQUEUED", "REQUEUE_HOLD", "REQUEUE_FED", "RESV_DEL_HOLD", "SPECIAL_EXIT"}
)

FIELDS = [
    *("JobArrayID", "UserID", "State", "Reason", "Partition", "Account", "QOS", "PriorityLong"),
    *("StartTime", "EndTime", "TimeLimit", "BatchHost", "RestartCnt", "exit_code", "NumNodes", "tres-alloc"),
]
# Slurm prints these as the job's owner typed them, separators and line breaks too.
FREE_TEXT_FIELDS = ["tres-per-node", "tres-per-job", "tres-per-task", "tres-per-socket", "Comment"]
SEPARATOR = "\x1f"


class Job(NamedTuple):
    id: str
    uid: int
    state: str
    reason: str = ""
    partitions: tuple[str, ...] = ()
    account: str = ""
    qos: str = ""
    priority: int = 0
    start: int | None = None
    """When it started or, while it waits, when Slurm expects it to."""
    end: int | None = None
    minutes: int | None = None
    node: str = ""
    restarts: int = 0
    exit_code: int = 0
    signal: int = 0
    gpus: int = 0
    shards: int = 0
    gpu_model: str = ""
    tag: Tag | None = None
    consent: str = ""
    on_demand: str = ""
    """The profile of an editor or its GPU job. It is the hub's word, which only `CheckedReader` adds."""
    mail: str = ""

    @property
    def numbers(self) -> tuple[int, ...]:
        """Of its id, for sorting by age. An array's task and a heterogeneous job's part have two."""
        return tuple(int(part) for part in self.id.replace("+", "_").split("_") if part.isdigit())

    @property
    def is_editor(self) -> bool:
        return bool(self.on_demand) and not (self.gpus or self.shards)

    @property
    def has_ended(self) -> bool:
        return self.state in FINAL_STATES

    @property
    def is_waiting(self) -> bool:
        return self.state in WAITING_STATES

    @property
    def is_best_effort(self) -> bool:
        return is_best_effort(self.qos)


def new_terminator() -> str:
    """Ends each record and each free text of one query. Nobody can have put it into a comment beforehand."""
    return f"<{os.urandom(8).hex()}>"


def squeue_command(terminator: str, *filters: str) -> list[str]:
    plain = [f"{field}:{SEPARATOR}" for field in FIELDS]
    free_text = [f"{field}:{terminator}{SEPARATOR}" for field in FREE_TEXT_FIELDS]
    columns = ",".join(plain + free_text).removesuffix(SEPARATOR)
    return ["squeue", "--all", "--array", "--noheader", "--states=all", f"--Format={columns}", *filters]


def read_jobs(output: str, terminator: str) -> list[Job]:
    """Raises ValueError for output that is not a whole list of jobs."""
    *records, rest = output.split(f"{terminator}\n")
    if rest.strip():
        raise ValueError(f"squeue printed {rest.strip()[:200]!r}")
    return [_read_job(record, terminator) for record in records]


def _read_job(record: str, terminator: str) -> Job:
    *fields, free_text = record.split(SEPARATOR, len(FIELDS))
    job_id, uid, state, reason, partitions, account, qos, priority, start, end, limit, node = fields[:12]
    restarts, exit_code, nodes, allocated = fields[12:]
    per_node, per_job, per_task, per_socket, comment = free_text.split(terminator + SEPARATOR)
    fewest_nodes = nodes.partition("-")[0]
    gpus, shards, gpu_model = count_gpus(
        allocated, per_node, per_job, int(fewest_nodes) if fewest_nodes.isdigit() else 1, per_task, per_socket
    )
    code, signal = read_exit_code(exit_code)
    return Job(
        id=job_id,
        uid=int(uid),
        state=state,
        reason="" if reason == "None" else reason,
        partitions=split_partitions(partitions),
        account="" if account == "(null)" else account,
        qos="" if qos == "(null)" else qos,
        priority=int(priority),
        start=int(start) if start.isdigit() else None,
        end=int(end) if end.isdigit() else None,
        minutes=read_minutes(limit),
        node="" if node == "n/a" or state in WAITING_STATES else node,
        restarts=int(restarts),
        exit_code=code,
        signal=signal,
        gpus=gpus,
        shards=shards,
        gpu_model=gpu_model,
        tag=read_tag(comment),
        consent=read_consent(comment),
        mail=read_mail(comment),
    )


def split_partitions(text: str) -> tuple[str, ...]:
    """Slurm accepts `gpu,gpu,`, which must not take two places in the queue."""
    return tuple(dict.fromkeys(filter(None, text.split(","))))


@lru_cache(maxsize=4096)
def count_gpus(allocated: str, per_node: str, per_job: str, nodes: int, *others: str) -> tuple[int, int, str]:
    """A job's GPUs, shards and GPU model. The model is empty unless all its GPUs are of that one.

    `allocated` names only what the site's accounting tracks. `others` are requests per task or socket.
    """
    tracked = read_gres(allocated)
    asked = [(read_gres(per_node), nodes), *((read_gres(text), 1) for text in (per_job, *others))]
    gpus, shards = (
        max(total(tracked, kind), *(total(listed, kind) * times for listed, times in asked))
        for kind in ("gpu", "shard")
    )
    models = {gres.model for listed, _ in asked for gres in listed if gres.model and gres.amount} or {
        gres.model for gres in tracked if gres.model and gres.amount == (gpus or shards)
    }
    return gpus, shards, models.pop() if len(models) == 1 else ""


def read_exit_code(text: str) -> tuple[int, int]:
    """The exit code and the signal, from `3:0` or from the raw wait status that squeue prints."""
    if ":" in text:
        code, signal = text.split(":")
        return int(code), int(signal)
    return (int(text) >> 8) & 0xFF, int(text) & 0x7F


def read_minutes(text: str) -> int | None:
    """From `[days-][hours:]minutes:seconds`. None for UNLIMITED and the like."""
    if not text[:1].isdigit():
        return None
    days, _, clock = text.rpartition("-")
    hours, minutes, _seconds = ["0", *clock.split(":")][-3:]
    return (int(days or 0) * 24 + int(hours)) * 60 + int(minutes)
