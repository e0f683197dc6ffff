"""Gives a leaver's home or data set to someone else. Nothing is moved or deleted."""

import contextlib
import os
import stat
from pathlib import Path

from gpudesk.adapters.storage.folders import Folder, TooManyFilesError, by_descriptor, walk
from gpudesk.adapters.storage.requests import NewOwner
from gpudesk.adapters.storage.validation import check_ids
from gpudesk.core.errors import NotAllowed, Refusal


def give_to_new_owner(wanted: NewOwner, top: Folder) -> None:
    path = Path(wanted.path)
    if top.path not in path.parents or ".." in path.parts:
        raise NotAllowed(f"{path} is not below {top.path}.", "Change its owner by hand, with chown.")
    with contextlib.ExitStack() as stack:
        folder = top
        for step in path.relative_to(top.path).parts:
            folder = stack.enter_context(folder.open(step))
        old = folder.status.st_uid
        check_ids(old, wanted.uid)
        if old == wanted.uid:
            return
        folder.require_owner(wanted.old_uid)
        try:
            for entry in walk(folder.descriptor, lambda _: True):
                if entry.status.st_uid == old and not stat.S_ISLNK(entry.status.st_mode):
                    os.chown(by_descriptor(entry.descriptor), wanted.uid, -1)
        except TooManyFilesError:
            raise Refusal(
                f"{path} holds so many files that only some have their new owner.",
                f"On the machine that holds it, run `chown -hR --from={old} {wanted.uid}` on that folder.",
            ) from None
        # Last, since it tells the next run that the walk was made.
        os.fchown(folder.descriptor, wanted.uid, -1)
