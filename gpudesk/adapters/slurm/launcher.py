"""The one program that the hub and the worker may run as a user, through sudo.

It takes a JSON request on standard input, and can only submit, inspect, adjust or cancel that user's gpudesk
notebooks, runs and course jobs, and check their folders and read their logs and reports.
It starts on every launch, so it imports little.
"""

import base64
import contextlib
import json
import os
import pwd
import sys
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from gpudesk.adapters.slurm import course_jobs, home_files, run_states, runs, user_commands
from gpudesk.adapters.slurm.job_request import JobRequest, Resources, Startup, job_script, sbatch_command
from gpudesk.adapters.slurm.launcher_deadline import run_within
from gpudesk.adapters.slurm.run_request import Run
from gpudesk.adapters.slurm.sweeps import Sweep
from gpudesk.adapters.slurm.tag import JOB_NAME, Tag, read_tag
from gpudesk.adapters.slurm.user_commands import HISTORY_TIMEOUT, Unanswered, own_jobs, sbatch
from gpudesk.core import job_reports, service_environment
from gpudesk.core.data_sets import require_readable
from gpudesk.core.errors import Refusal
from gpudesk.core.user_ids import FIRST_PERSONAL_UID, RESERVED_UIDS

# The second is batchspawner's.
NOTEBOOK_NAMES = (JOB_NAME, "spawner-jupyterhub")
# A submission comes with its assignment.
MAX_REQUEST_BYTES = 40_000_000
LISTED_RUNS, LISTED_NOTEBOOKS = 50, 30
REPORTS = 10
LOG_BYTES = 2_000_000
SECONDS = 60
# A page waits for the list, and so does its user's next start.
LIST_SECONDS = 10

Typed = TypeVar("Typed", Resources, Startup)
Reply = dict[str, Any]
UNREADABLE = {
    "refused": ["The launcher cannot read this request.", "Restart the hub if gpudesk was upgraded."]
}


def _typed(kind: type[Typed], values: list[Any]) -> Typed:
    if [type(value) for value in values] != list(kind.__annotations__.values()):
        raise TypeError(kind.__name__)
    return kind(*values)


def _tag(request: Reply) -> Tag:
    tag = read_tag(request["tag"])
    if tag is None:
        raise ValueError("no tag")
    return tag


def _require_data(data: dict[str, str], shared: str) -> None:
    home_files.unless_hung("the data sets", lambda: require_readable(data, shared))


def submit(request: Reply, folder: Path) -> Reply:
    _require_data(dict(request["data"]), request["shared"])
    job = JobRequest(
        _tag(request),
        _typed(Resources, request["resources"]),
        _typed(Startup, request["startup"]),
        is_on_demand=bool(request["is_on_demand"]),
        nice=int(request["nice"]),
    )
    has_room = home_files.prepare_logs(folder)
    log = f"{home_files.LOGS}/%j.log" if has_room else os.devnull
    job_id = sbatch(sbatch_command(job, str(folder), log), job_script(job))
    return {"job_id": job_id, "home_is_full": not has_room}


def check_folders(request: Reply, folder: Path) -> Reply:
    """Before a pod starts. Its node would make a missing folder, and give it to root."""
    _require_data(dict(request["data"]), request["shared"])
    return {"home_is_full": not home_files.prepare_logs(folder)}


def start_run(request: Reply, folder: Path) -> Reply:
    """With `like`, in the environment of that earlier run."""
    run = Run(*request["run"])
    _require_data(run.data, run.shared)
    earlier = run_states.find(request["like"], folder).request() if request["like"] else None
    resources, environment = _typed(Resources, request["resources"]), earlier.environment if earlier else {}
    files = runs.submit(
        _tag(request), resources, run._replace(folder=str(folder / run.folder)), folder, environment
    )
    return {"job_id": files.job_id}


def list_runs(request: Reply, folder: Path) -> Reply:
    notebooks = [one._replace(points=()) for one in islice(job_reports.read(folder, ""), LISTED_NOTEBOOKS)]
    return {"runs": run_states.summaries(folder, LISTED_RUNS), "reports": run_states.with_endings(notebooks)}


def show_job(request: Reply, folder: Path) -> Reply:
    """A run, or the report of a notebook's job. Of a sweep, the report of one task."""
    job_id, task = str(request["job_id"]), request["task"]
    if request["is_notebook"]:
        return {
            "reports": run_states.with_endings(list(islice(job_reports.read(folder, "", job_id), REPORTS)))
        }
    files = run_states.find(job_id, folder)
    run = saved.run if (saved := files.request()) else None
    tasks = run_states.tasks_of(files, run) if run else []
    job_id = next((one.job_id for one in tasks if one.number == task), "") if tasks else files.job_id
    own = (one for one in job_reports.read(folder, files.launch, job_id) if one.task == task)
    reports = list(islice(own, REPORTS)) if job_id else []
    return {
        "runs": [run_states.summary_of(files)],
        "run": run,
        "tasks": tasks,
        "reports": run_states.with_endings(reports),
    }


def read_log(request: Reply, folder: Path) -> Reply:
    files, start = run_states.find(str(request["job_id"]), folder), request["start"]
    saved = None if request["task"] is None else files.request()
    log = Sweep.of(files, saved.run).log(int(request["task"])) if saved else files.log
    start, content = home_files.piece(log, start, LOG_BYTES)
    return {"start": start, "content": base64.b64encode(content).decode()}


def cancel_run(request: Reply, folder: Path) -> Reply:
    runs.cancel(str(request["job_id"]), folder)
    return {}


def inspect(request: Reply, folder: Path) -> Reply:
    """The job as its owner sees it, which PrivateData cannot hide. With an id, its past and its log too."""
    job_id = request["job_id"] and str(int(request["job_id"]))
    jobs = [job for job in own_jobs() if job.id == job_id or (job.tag and str(job.tag) == request["tag"])]
    reply: Reply = {"jobs": jobs, "log": home_files.log_tail(folder, job_id) if job_id else ""}
    if job_id and request["history"]:
        rows = user_commands.past_runs([job_id])
        reply |= {"history": [row.as_job() for row in rows], "name": rows[-1].name if rows else ""}
        # The accounting may not yet have heard of the name that a job took at its end.
        with contextlib.suppress(Unanswered):
            names = user_commands.names_in_queue("--states=all", f"--jobs={job_id}", seconds=HISTORY_TIMEOUT)
            reply["name"] = names.get(job_id, reply["name"])
    return reply


def cancel(request: Reply, folder: Path) -> Reply:
    job_id = str(int(request["job_id"]))
    is_tagged = any(job.id == job_id and job.tag and job.tag.kind == "notebook" for job in own_jobs())
    if is_tagged or user_commands.names_in_queue().get(job_id, "").startswith(NOTEBOOK_NAMES):
        user_commands.cancel(job_id)
    return {}


def adjust(request: Reply, folder: Path) -> Reply:
    """A notebook's job that waits."""
    job_id = str(int(request["job_id"]))
    if user_commands.names_in_queue("--states=PENDING").get(job_id, "").startswith(JOB_NAME):
        changes = f"Nice={max(0, int(request['nice']))}", f"TimeLimit={int(request['minutes'])}"
        user_commands.slurm(["scontrol", "update", f"JobId={job_id}", *changes])
    return {}


def start_course_job(request: Reply, folder: Path) -> Reply:
    resources, order = _typed(Resources, request["resources"]), course_jobs.Order(*request["order"])
    return {
        "job_id": course_jobs.submit(
            _tag(request), resources, request["python"], order, request["files"], folder
        )
    }


def follow_course_jobs(request: Reply, folder: Path) -> Reply:
    return {"progress": course_jobs.follow(request["hub"], request["launches"], folder)}


def read_graded(request: Reply, folder: Path) -> Reply:
    tag = _tag(request)
    return {"content": base64.b64encode(course_jobs.notebooks(tag.hub, tag.launch, folder)).decode()}


FOR_PAGES = (list_runs, show_job, read_log)
FOR_COURSES = (start_course_job, follow_course_jobs, read_graded)
ACTIONS = {
    action.__name__: action
    for action in (
        submit,
        inspect,
        cancel,
        adjust,
        check_folders,
        start_run,
        cancel_run,
        *FOR_PAGES,
        *FOR_COURSES,
    )
}


def reply_of(action: Callable[[Reply, Path], Reply], request: Reply, home: Callable[[], Path]) -> Reply:
    try:
        return action(request, home())
    except Refusal as refusal:
        return {"refused": [refusal.cause, refusal.next_step]}
    except Unanswered as failure:
        return {"unanswered": str(failure)}
    except (KeyError, TypeError, ValueError):
        return UNREADABLE
    except Exception as error:
        return {"unanswered": f"the launcher failed with {error!r}"}


def _own_home() -> Path:
    return Path(pwd.getpwuid(os.getuid()).pw_dir)


def handle(text: bytes) -> Reply:
    if os.getuid() < FIRST_PERSONAL_UID or os.getuid() in RESERVED_UIDS:
        return {"refused": ["Root and system accounts cannot run notebooks.", "Use a personal account."]}
    try:
        request = json.loads(text)
        action = ACTIONS[request["action"]]
    except (KeyError, TypeError, ValueError):
        return UNREADABLE
    seconds = LIST_SECONDS if action in FOR_PAGES else SECONDS
    if reply := run_within(seconds, lambda: json.dumps(reply_of(action, request, _own_home)).encode()):
        return dict(json.loads(reply))
    if action in FOR_PAGES:
        cause = f"Your runs cannot be listed: Slurm or your home folder gave no answer in {seconds} s."
        return {"refused": [cause, "They go on all the same. Try again in a few minutes."]}
    return {"unanswered": f"the launcher did not finish in {seconds} s"}


def answer() -> str:
    # sudo has replaced the hub's.
    os.environ.update(service_environment.recorded())
    return json.dumps(handle(sys.stdin.buffer.read(MAX_REQUEST_BYTES)))
