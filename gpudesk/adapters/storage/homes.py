"""A person's home folder."""

import contextlib
import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from gpudesk.adapters.storage.folders import Folder, by_descriptor, shared_area
from gpudesk.adapters.storage.quotas import Quotas
from gpudesk.adapters.storage.requests import Home
from gpudesk.adapters.storage.validation import check_ids, check_name, check_quota

SKELETON = Path("/etc/skel")


@contextlib.contextmanager
def parent_of(home: Home, homes: Folder) -> Iterator[Folder]:
    """Some sites sort their homes into folders, by year or by initial."""
    homes.require_only_root_writes()
    steps = Path(home.parent).parts
    for step in steps:
        check_name(step)
    with contextlib.ExitStack() as stack:
        for step in steps:
            homes = stack.enter_context(shared_area(homes, step))
        yield homes


def ensure_home(home: Home, quotas: Quotas) -> None:
    check_name(home.name)
    check_ids(home.uid, home.gid)
    check_quota(home.quota_gb)
    if type(quotas) is Quotas and quotas.parent.has(home.name):
        status = quotas.parent.status_of(home.name)
        if stat.S_ISDIR(status.st_mode) and status.st_uid == home.uid:
            return  # Nothing is left to do, and a squashed root could not open it.

    def prepare(draft: Folder) -> None:
        # The owner changes last. Until then nobody else can enter, and after it root writes no more.
        if draft.status.st_uid == 0:
            os.fchmod(draft.descriptor, 0o700)
            if SKELETON.is_dir():
                _copy(SKELETON, Path(by_descriptor(draft.descriptor)), home)
            os.fchown(draft.descriptor, home.uid, home.gid)
        draft.require_owner(home.uid)

    with quotas.parent.ensure(home.name, prepare, quotas.make_folder) as folder:
        folder.require_owner(home.uid)
        quotas.limit(folder, home.uid, home.quota_gb)


def _copy(source: Path, target: Path, home: Home) -> None:
    """Not copytree: that would open the draft to others, and fails on the links of an interrupted run."""
    for original in source.iterdir():
        copy, mode = target / original.name, original.lstat().st_mode
        if stat.S_ISLNK(mode):
            with contextlib.suppress(FileExistsError):
                copy.symlink_to(original.readlink())
        elif copy.is_symlink():
            continue
        elif stat.S_ISDIR(mode):
            copy.mkdir(stat.S_IMODE(mode), exist_ok=True)
            _copy(original, copy, home)
        elif stat.S_ISREG(mode):
            shutil.copy(original, copy)
        else:
            continue
        os.chown(copy, home.uid, home.gid, follow_symlinks=False)
