"""The one program that the worker may run as root, through sudo.

It takes a JSON order on standard input, and can only make folders, set their quotas, pack hand-ins, share data
sets and publish records, below the roots and in the folders that the site file names.
"""

import contextlib
import fcntl
import json
import os
import signal
import sys
from collections.abc import Mapping, Sequence
from typing import Annotated, BinaryIO, Literal

from pydantic import Field, TypeAdapter, ValidationError

from gpudesk.adapters.storage import hand_ins
from gpudesk.adapters.storage.client import REFUSED, TIMEOUT
from gpudesk.adapters.storage.course_folders import ensure_course_folder
from gpudesk.adapters.storage.data_sets import ensure_data_folder, publish
from gpudesk.adapters.storage.folders import homes_root, shared_area
from gpudesk.adapters.storage.homes import ensure_home
from gpudesk.adapters.storage.quotas import BY_SETTING, Quotas
from gpudesk.adapters.storage.requests import (
    COURSES,
    PROJECTS,
    CourseFolder,
    DataFolder,
    Home,
    Publication,
    Request,
    TeamFolder,
)
from gpudesk.adapters.storage.team_folders import ensure_team_folder
from gpudesk.app.machines.file_server import hand_over
from gpudesk.app.site.load import DEFAULT, load_site
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.site import Storage
from gpudesk.core.settings.values import Section

LOCK = "/run/gpudesk-storage.lock"
MAX_ORDER_BYTES = 20_000_000
ENVIRONMENT = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL": "C"}


class Ensure(Section):
    action: Literal["ensure"]
    requests: list[
        tuple[Literal["Home"], Home]
        | tuple[Literal["TeamFolder"], TeamFolder]
        | tuple[Literal["CourseFolder"], CourseFolder]
        | tuple[Literal["DataFolder"], DataFolder]
        | tuple[Literal["Publication"], Publication]
    ]


class Pack(Section):
    action: Literal["pack"]
    course: str


ORDER: TypeAdapter[Ensure | Pack] = TypeAdapter(Annotated[Ensure | Pack, Field(discriminator="action")])


def ensure(
    storage: Storage, requests: Sequence[Request], site_folders: Mapping[str, str] = {}
) -> list[str | None]:
    with contextlib.ExitStack() as stack:
        # Two runs at once would fill the same draft.
        lock = os.open(LOCK, os.O_CREAT | os.O_WRONLY | os.O_NOFOLLOW, 0o600)
        stack.callback(os.close, lock)
        fcntl.flock(lock, fcntl.LOCK_EX)
        quotas = BY_SETTING[storage.quotas]
        homes: Quotas | None = None
        projects: Quotas | None = None
        problems: list[str | None] = []
        for request in requests:
            try:
                if isinstance(request, Home):
                    homes = homes or quotas(stack.enter_context(homes_root(storage.homes)), "user")
                    ensure_home(request, homes)
                elif isinstance(request, TeamFolder):
                    projects = projects or quotas(
                        stack.enter_context(shared_area(storage.shared, PROJECTS)), "group"
                    )
                    ensure_team_folder(request, projects)
                elif isinstance(request, DataFolder):
                    ensure_data_folder(request, storage.shared, site_folders)
                elif isinstance(request, Publication):
                    publish(request, storage.shared)
                else:
                    with shared_area(storage.shared, COURSES) as courses:
                        ensure_course_folder(request, courses)
                problems.append(None)
            except Refusal as refusal:
                problems.append(str(refusal))
            except OSError as error:
                problems.append(str(_refusal(f"Cannot set up the folder of {request.name}", error)))
        return problems


def handle(storage: Storage, text: bytes, output: BinaryIO, site_folders: Mapping[str, str] = {}) -> None:
    try:
        order = ORDER.validate_json(text, strict=True)
    except ValidationError:
        raise Refusal(
            "The storage helper cannot read this request.", "Restart the worker if gpudesk was upgraded."
        ) from None
    try:
        if isinstance(order, Pack):
            hand_ins.pack(storage.shared, order.course, output)
        else:
            requests = [request for _, request in order.requests]
            output.write(json.dumps(ensure(storage, requests, site_folders)).encode())
        output.flush()
    except OSError as error:
        raise _refusal("The storage helper could not finish", error) from None


def _refusal(what: str, error: OSError) -> Refusal:
    return Refusal(f"{what}: {error.strerror}.", "Ask the administrator to check the file system.")


def main() -> None:
    os.environ.clear()
    os.environ.update(ENVIRONMENT)
    os.umask(0o022)
    # The worker may be unable to end a process of root's, so it ends itself.
    signal.alarm(TIMEOUT)
    try:
        if os.geteuid() or sys.argv[1:]:
            raise Refusal(
                "The storage helper runs as root and takes no arguments.",
                "Leave it to the worker to call it.",
            )
        site = load_site(str(DEFAULT))
        hand_over(site)
        site_folders = {data_set.name: data_set.path for data_set in site.data_sets()}
        handle(site.storage, sys.stdin.buffer.read(MAX_ORDER_BYTES), sys.stdout.buffer, site_folders)
    except Refusal as refusal:
        print(json.dumps([refusal.cause, refusal.next_step]), file=sys.stderr)
        sys.exit(REFUSED)
