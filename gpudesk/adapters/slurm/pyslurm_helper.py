"""Prints what pyslurm knows as lines of JSON. Run as `pyslurm_helper.py check|jobs|nodes [IMPORT_PATH ...]`.

It is a process of its own because pyslurm holds the GIL while it waits for Slurm, and because libslurm
ends the whole process when it dislikes its configuration.

pyslurm has two interfaces, and neither is enough. Only the old one (`job`, `node`) tells all GPUs; but it
carries one job's exit code over to the next, respells reasons, and drops flags from a node's state.
"""

import json
import os
import sys
from typing import Any

UNUSABLE = 3
END = "end"
# Without this libslurm cuts an array's list of tasks short.
SETTINGS = {"SLURM_BITSTR_LEN": "0"}
JOB_FIELDS = [
    *("job_id", "array_job_id", "array_task_id", "array_task_str", "het_job_id", "het_job_offset"),
    *("user_id", "job_state", "state_reason", "partition", "account", "qos", "priority", "comment"),
    *("start_time", "end_time", "time_limit", "batch_host", "restart_cnt", "num_nodes"),
    *("tres_alloc_str", "tres_req_str", "tres_per_node", "tres_per_job", "tres_per_task", "tres_per_socket"),
]
NODE_FIELDS = ["name", "partitions", "gres", "gres_used"]

Record = dict[str, Any]


def jobs(pyslurm: Any) -> list[Record]:
    listed = pyslurm.job().get()
    # Asked second, so that it knows the end of every job that the first answer shows as ended.
    exact = {job.id: job for job in pyslurm.Jobs.load().values()}
    return [
        {field: job[field] for field in JOB_FIELDS}
        | {
            "exit_code": exact[job_id].exit_code,
            "signal": exact[job_id].exit_code_signal,
            "state_reason": exact[job_id].state_reason,
        }
        for job_id, job in listed.items()
        if job_id in exact
    ]


def nodes(pyslurm: Any) -> list[Record]:
    listed = pyslurm.node().get()
    return [
        {field: listed[node.name][field] for field in NODE_FIELDS} | {"state": node.state}
        for node in pyslurm.Nodes.load().values()
        if node.name in listed
    ]


def main(question: str, *import_path: str) -> int:
    sys.path[:] = import_path
    os.environ.update(SETTINGS)
    try:
        import pyslurm
    except ImportError as error:
        print(error, file=sys.stderr)
        return UNUSABLE
    if not (hasattr(pyslurm, "job") and hasattr(pyslurm, "node")):
        print(f"pyslurm {pyslurm.__version__} does not tell which GPUs are in use", file=sys.stderr)
        return UNUSABLE
    if question != "check":
        print(*map(json.dumps, {"jobs": jobs, "nodes": nodes}[question](pyslurm)), END, sep="\n")
    return 0


if __name__ == "__main__":
    sys.tracebacklimit = 0  # Users see what this prints.
    sys.exit(main(*sys.argv[1:]))
