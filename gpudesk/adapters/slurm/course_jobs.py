"""The jobs that a course runs as its owner: grading, and building its environment. Runs as that user.

Each has a folder in their home, with what the worker has sent and what the job leaves for it.
"""

import base64
import contextlib
import json
import shlex
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from gpudesk.adapters.slurm import home_files, user_commands
from gpudesk.adapters.slurm.job_request import SITE_PROFILE, Resources, sbatch_options
from gpudesk.adapters.slurm.tag import Tag
from gpudesk.core.errors import Refusal

ROOT = Path(".gpudesk/course-jobs")
ORDER, LOG, RESULT, NOTEBOOKS = "order.json", "log", "result.json", "notebooks.zip"
LOG_BYTES, RESULT_BYTES, NOTEBOOKS_BYTES = 15_000, 500_000, 15_000_000
# More than any weight of Slurm's can make up for.
BEHIND_ALL_OTHERS = 2**30


class Order(NamedTuple):
    """gpudesk_notebook.course_job reads this."""

    kind: str
    """"grading" or "environment"."""
    details: dict[str, Any]
    image: dict[str, Any] | None
    modules: list[str]


class Progress(NamedTuple):
    launch: str
    job_id: str = ""
    state: str = ""
    """Empty if Slurm does not list it."""
    reason: str = ""
    log: str = ""
    result: str = ""
    """JSON. Empty until the job has one."""


def submit(
    tag: Tag, resources: Resources, python: str, order: Order, files: Mapping[str, str], home: Path
) -> str:
    """`files` are in Base64, by name."""
    folder = home / ROOT / tag.hub / tag.launch
    home_files.prepare_logs(home)
    try:
        folder.mkdir(0o700, parents=True)
        (folder / ORDER).write_text(json.dumps(order))
        for name, content in files.items():
            (folder / Path(name).name).write_bytes(base64.b64decode(content))
    except OSError as error:
        shutil.rmtree(folder, ignore_errors=True)
        raise Refusal(f"Cannot write into {folder.parent}: {error.strerror}.", "Make room there.") from None
    options = sbatch_options(f"gpudesk-{order.kind}", tag, resources, str(folder), LOG)
    options = [option for option in options if not option.startswith("--signal")]
    options += ["--requeue", f"--nice={BEHIND_ALL_OTHERS if order.kind == 'grading' else 0}"]
    program = shlex.join([python, "-I", "-m", "gpudesk_notebook.course_job", str(folder)])
    return user_commands.sbatch(
        ["sbatch", *options], "\n".join(["#!/bin/bash", *SITE_PROFILE, f"exec {program}\n"])
    )


def follow(hub: str, launches: Collection[str], home: Path) -> list[Progress]:
    """The jobs and folders of any other launch are removed."""
    root, own = home / ROOT / hub, user_commands.own_jobs()
    jobs = {job.tag.launch: job for job in own if job.tag and job.tag[:2] == (hub, "course")}
    for launch, unwanted in jobs.items():
        if launch not in launches and not unwanted.has_ended:
            user_commands.cancel(unwanted.id)
    for folder in root.glob("*"):
        if folder.name not in launches:
            shutil.rmtree(folder, ignore_errors=True)
    found = []
    for launch in launches:
        # After Slurm's word, so that a job which has ended has left all that it will.
        job, files = (
            jobs.get(launch),
            (_text(root / launch / LOG, LOG_BYTES), _text(root / launch / RESULT, RESULT_BYTES)),
        )
        found.append(Progress(launch, *((job.id, job.state, job.reason) if job else ("", "", "")), *files))
    return found


def notebooks(hub: str, launch: str, home: Path) -> bytes:
    """As the autograder has run them."""
    return home_files.piece(home / ROOT / hub / launch / NOTEBOOKS, 0, NOTEBOOKS_BYTES)[1]


def _text(file: Path, limit: int) -> str:
    with contextlib.suppress(FileNotFoundError):
        return home_files.piece(file, None, limit)[1].decode(errors="replace")
    return ""
