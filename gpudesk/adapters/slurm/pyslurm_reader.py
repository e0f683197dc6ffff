"""Reads jobs and nodes through pyslurm, which runs in a helper process."""

import asyncio
import json
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from gpudesk.adapters.slurm import command, pyslurm_helper
from gpudesk.adapters.slurm.cloud_consent import read_consent
from gpudesk.adapters.slurm.jobs import FINAL_STATES, WAITING_STATES, Job, count_gpus, split_partitions
from gpudesk.adapters.slurm.nodes import Node, read_node
from gpudesk.adapters.slurm.pyslurm_helper import Record
from gpudesk.adapters.slurm.tag import read_mail, read_tag
from gpudesk.core.errors import Refusal

T = TypeVar("T")

CHECK_SECONDS = 3


class PyslurmReader:
    def __init__(self, seconds: float = command.TIMEOUT) -> None:
        self._seconds = seconds

    async def jobs(self) -> Sequence[Job]:
        return await self._ask("jobs", lambda records: [job for record in records for job in _jobs(record)])

    async def nodes(self) -> Sequence[Node]:
        # Like sinfo, leave out a node that is in no partition.
        return await self._ask("nodes", lambda records: [_node(r) for r in records if r["partitions"]])

    async def _ask(self, question: str, read: Callable[[list[Record]], T]) -> T:
        output = await command.run(*_helper(question), seconds=self._seconds)
        try:
            # A record a line, because one long json.loads would hold the GIL against the event loop.
            return await asyncio.to_thread(lambda: read(_records(output)))
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise command.NoAnswer(f"cannot read pyslurm's {question}: {error!r}") from None


def require_pyslurm() -> None:
    """For a process's start. Trouble with Slurm itself is no reason to refuse: it may pass."""
    try:
        check = subprocess.run(_helper("check"), capture_output=True, timeout=CHECK_SECONDS)
    except subprocess.TimeoutExpired:
        return
    if check.returncode == pyslurm_helper.UNUSABLE:
        raise Refusal(
            f"The site file asks for pyslurm, which cannot be used ({check.stderr.decode(errors='replace').strip()}).",
            'Install pyslurm 24.11, built for Slurm 24.11, or set reader = "commands" under [slurm].',
        )


def _helper(question: str) -> list[str]:
    return [sys.executable, "-I", pyslurm_helper.__file__, question, *sys.path]


def _records(output: str) -> list[Record]:
    *lines, last = output.splitlines()
    if last != pyslurm_helper.END:
        raise ValueError("the answer breaks off")
    return [json.loads(line) for line in lines]


def _jobs(record: Record) -> Iterator[Job]:
    state = record["job_state"]
    minutes = record["time_limit"] if isinstance(record["time_limit"], int) else None
    # Slurm gives a job without a limit an end in a year's time, which squeue does not show.
    has_no_end = record["time_limit"] == "UNLIMITED" and state not in FINAL_STATES
    gpus, shards, gpu_model = count_gpus(
        record["tres_alloc_str"] or record["tres_req_str"] or "",
        record["tres_per_node"] or "",
        record["tres_per_job"] or "",
        record["num_nodes"],
        record["tres_per_task"] or "",
        record["tres_per_socket"] or "",
    )
    job = Job(
        id="",
        uid=record["user_id"],
        state=state,
        reason="" if record["state_reason"] in (None, "None") else record["state_reason"],
        partitions=split_partitions(record["partition"] or ""),
        account=record["account"] or "",
        qos=record["qos"] or "",
        priority=record["priority"],
        start=record["start_time"] or None,
        end=None if has_no_end else record["end_time"] or None,
        minutes=minutes,
        node="" if state in WAITING_STATES else record["batch_host"] or "",
        restarts=record["restart_cnt"],
        exit_code=record["exit_code"] or 0,
        signal=record["signal"] or 0,
        gpus=gpus,
        shards=shards,
        gpu_model=gpu_model,
        tag=read_tag(record["comment"] or ""),
        consent=read_consent(record["comment"] or ""),
        mail=read_mail(record["comment"] or ""),
    )
    return (job._replace(id=job_id) for job_id in _ids(record))


def _ids(record: Record) -> list[str]:
    """As squeue spells them. One record stands for all tasks of an array that have not started."""
    if record["array_task_str"]:
        return [f"{record['array_job_id']}_{task}" for task in _tasks(record["array_task_str"])]
    if record["array_job_id"]:
        return [f"{record['array_job_id']}_{record['array_task_id']}"]
    if record["het_job_id"]:
        return [f"{record['het_job_id']}+{record['het_job_offset']}"]
    return [str(record["job_id"])]


def _tasks(text: str) -> Iterator[int]:
    """From `1,4-9,20-40:10%2`, where the last number limits how many run at once."""
    for item in text.partition("%")[0].split(","):
        span, _, step = item.partition(":")
        first, _, last = span.partition("-")
        yield from range(int(first), int(last or first) + 1, int(step or 1))


def _node(record: Record) -> Node:
    gres, used = (",".join(record[field] or []) for field in ("gres", "gres_used"))
    return read_node(record["name"], record["partitions"], record["state"], gres, used)
