"""Carries out orders as root, on the machine that holds the folders. It needs only Python's standard library."""

import contextlib
import fcntl
import json
import os
import signal
import sys
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import BinaryIO

from gpudesk.adapters.storage import acl, hand_ins, roots
from gpudesk.adapters.storage.course_folders import ensure_course_folder
from gpudesk.adapters.storage.data_sets import ensure_data_folder, publish
from gpudesk.adapters.storage.folders import Folder, shared_area
from gpudesk.adapters.storage.homes import ensure_home, parent_of
from gpudesk.adapters.storage.new_owner import give_to_new_owner
from gpudesk.adapters.storage.orders import Order
from gpudesk.adapters.storage.quotas import BY_SETTING, Quotas
from gpudesk.adapters.storage.requests import (
    COURSES,
    PROJECTS,
    REFUSED,
    TIMEOUT,
    CourseFolder,
    DataFolder,
    Home,
    NewOwner,
    Probe,
    Request,
    Root,
    Settings,
    TeamFolder,
)
from gpudesk.adapters.storage.team_folders import ensure_team_folder
from gpudesk.core.errors import Refusal, Unavailable

ENVIRONMENT = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL": "C"}


class Helper(contextlib.ExitStack):
    """For one order. It opens each root, and lists its quotas, only once."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings
        self._tops: dict[Root, Folder] = {}
        self._quotas: dict[PurePosixPath | str, Quotas] = {}

    def carry_out(self, order: Order, output: BinaryIO) -> None:
        root = self._settings.root_for(order.action)
        try:
            roots.STATE.mkdir(0o755, exist_ok=True)
            if order.action == "pack":
                hand_ins.pack(self._top(root), order.course, output)
            elif order.action == "usage":
                quotas = BY_SETTING[self._settings.quotas](self._top(root), "user")
                output.write(json.dumps(quotas.usage()).encode())
            else:
                # Two runs at once would fill the same draft.
                lock = os.open(roots.STATE / "lock", os.O_CREAT | os.O_WRONLY | os.O_NOFOLLOW, 0o600)
                self.callback(os.close, lock)
                fcntl.flock(lock, fcntl.LOCK_EX)
                output.write(json.dumps([self._problem_with(request) for request in order.requests]).encode())
            output.flush()
        except (Refusal, OSError) as error:
            raise roots.explained(error, "The storage helper could not finish", root) from None

    def _problem_with(self, request: Request) -> tuple[str, str] | None:
        root = self._settings.root_for(request)
        try:
            self._ensure(request, self._top(root))
        except (Refusal, OSError) as error:
            refusal = roots.explained(error, f"Cannot set up the folder of {request.name}", root)
            return refusal.cause, refusal.next_step
        return None

    def _top(self, root: Root) -> Folder:
        if root not in self._tops:
            roots.require_mounted(root.local)
            self._tops[root] = self.enter_context(Folder.root(root.local, root.path))
            roots.remember_mount(root.local)
        return self._tops[root]

    def _ensure(self, request: Request, top: Folder) -> None:
        kind = BY_SETTING[self._settings.quotas]
        if isinstance(request, Home):
            if (above := PurePosixPath(request.parent)) not in self._quotas:
                self._quotas[above] = kind(self.enter_context(parent_of(request, top)), "user")
            ensure_home(request, self._quotas[above])
        elif isinstance(request, TeamFolder):
            if PROJECTS not in self._quotas:
                self._quotas[PROJECTS] = kind(self.enter_context(shared_area(top, PROJECTS)), "group")
            ensure_team_folder(request, self._quotas[PROJECTS])
        elif isinstance(request, CourseFolder):
            with shared_area(top, COURSES) as courses:
                ensure_course_folder(request, courses)
        elif isinstance(request, DataFolder):
            ensure_data_folder(request, top, self._settings.site_folders)
        elif isinstance(request, NewOwner):
            give_to_new_owner(request, top)
        elif isinstance(request, Probe):
            self._probe(request, top)
        else:
            publish(request, top)

    def _probe(self, probe: Probe, top: Folder) -> None:
        if probe.root == "homes":
            top.require_only_root_writes()
        top.try_making()
        if probe.needs_acls:
            acl.read(top.descriptor)
        if probe.needs_quotas:
            BY_SETTING[self._settings.quotas](top, "user" if probe.root == "homes" else "group").read()


@contextlib.contextmanager
def as_program() -> Iterator[None]:
    """Around a main function, whether sudo or SSH has started it."""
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
        yield
    except Unavailable as failure:
        sys.exit(failure.cause.rstrip("."))
    except Refusal as refusal:
        print(json.dumps([refusal.cause, refusal.next_step]), file=sys.stderr)
        sys.exit(REFUSED)
