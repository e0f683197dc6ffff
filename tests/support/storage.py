"""People, a course and shortcuts for the tests of the storage helper."""

import subprocess
import sys
from pathlib import Path

from gpudesk.adapters.storage import CourseFolder
from gpudesk.app import storage_helper
from gpudesk.core.settings.site import Storage

ADA, BOB, TEACHER, ASSISTANT, OUTSIDER, GROUP = range(70001, 70007)
COURSE = CourseFolder("ml", GROUP, [TEACHER], [("ada", ADA), ("bob", BOB)])
GB = 2**30


def roots(kind=None):
    return Storage(homes=f"{Path.cwd()}/home", shared=f"{Path.cwd()}/data", quotas=kind)


def ensure(*requests, kind=None):
    return storage_helper.ensure(roots(kind), requests)


def can(uid, script, member=None):
    groups = [GROUP] if (uid in (ADA, BOB) if member is None else member) else []
    command = ["sh", "-ec", script]
    return not subprocess.run(command, user=uid, group=uid, extra_groups=groups, umask=0o022).returncode


def stand_in(name, script, python=False):
    path = Path.cwd() / "bin" / name
    logged = f'#!/bin/sh\necho "{name} $*" | sed "s|/proc/self/fd/[0-9]*|FD|" >>calls\n'
    path.write_text((f"#!{sys.executable}\n" if python else logged) + script)
    path.chmod(0o755)
    return str(path)


def names_in(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def calls():
    return Path("calls").read_text().splitlines()
