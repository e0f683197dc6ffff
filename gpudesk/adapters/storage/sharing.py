"""Opens a folder, and what is in it, to named people, and closes it again."""

import contextlib
import os
import stat
from collections.abc import Callable, Collection, Iterable

from gpudesk.adapters.storage import acl
from gpudesk.adapters.storage.folders import Entry, Folder, TooManyFilesError, by_descriptor, walk

# ext4 keeps an ACL in one block, which holds about 500 entries.
MOST_NAMED = 400
MOST_FORMER = 50
DATA_SET_DEFAULT = acl.of_mode(0o755)
"""The default ACL of a registered data set's folder, by which it is also recognised."""


def member_entries(uids: Iterable[int], rights: int) -> acl.Acl:
    """Members are named too, because SSSD and Slurm go on with someone's old groups for an hour or more."""
    return acl.for_users(sorted(uids)[:MOST_NAMED], rights)


def former_member_entries(folder: Folder, present: Collection[int]) -> acl.Acl:
    """For the same reason those who have left are named, without rights. The latest to leave come first."""
    named = {uid: rights for (kind, uid), rights in acl.read(folder.descriptor).items() if kind == acl.USER}
    former = sorted(named.keys() - set(present), key=lambda uid: (not named[uid], uid))
    return acl.for_users(former[:MOST_FORMER], 0)


def share_with(
    folder: Folder,
    entries: acl.Acl,
    belongs: Callable[[os.stat_result], bool],
    denied: acl.Acl | None = None,
) -> None:
    """Give a folder these entries, and carry a change of people down to what is already in it."""
    before, wanted = acl.read(folder.descriptor), acl.allowing_only((denied or {}) | entries)
    acl.write(folder.descriptor, acl.allowing_only(entries), acl.DEFAULT)
    if before == wanted:
        return
    people = {key: rights for key, rights in entries.items() if key[0] == acl.USER}
    # The folder itself keeps out those who have left, also where the walk does not get to its end.
    with contextlib.suppress(TooManyFilesError):
        data_set: tuple[str, ...] = ()
        for entry in walk(folder.descriptor, belongs):
            if entry.parts[: len(data_set)] != data_set:
                data_set = ()
            if not data_set and _is_data_set(entry):
                data_set = entry.parts
            elif belongs(entry.status) and has_no_other_link(entry.status):
                _replace_people(entry, before, people, acl.READ if data_set else acl.WRITE)
    # Last, since it tells the next run that the walk was made.
    acl.write(folder.descriptor, wanted)


def _is_data_set(entry: Entry) -> bool:
    return entry.is_folder and acl.read(entry.descriptor, acl.DEFAULT) == DATA_SET_DEFAULT


def _replace_people(entry: Entry, before: acl.Acl, people: acl.Acl, most_gained: int) -> None:
    for which in (acl.ACCESS, acl.DEFAULT) if entry.is_folder else (acl.ACCESS,):
        # The mask stays, so a solution sheet that was closed with chmod stays closed.
        if (acl.MASK, acl.NO_ID) in (held := acl.read(entry.descriptor, which)):
            kept = {key: held[key] for key in held if key[0] != acl.USER or key not in before}
            given = {key: rights & (held.get(key, 0) | most_gained) for key, rights in people.items()}
            acl.write(entry.descriptor, kept | given, which)


def make_read_only(folder: Folder, writer: int) -> None:
    """Everything below it, for all but `writer`. Raises TooManyFilesError."""
    for entry in walk(folder.descriptor, lambda _: True):
        status, descriptor = entry.status, entry.descriptor
        is_anothers = status.st_uid not in (0, writer)
        # A file with a second name may be someone's own elsewhere.
        if not has_no_other_link(status) and (is_anothers or not stat.S_ISREG(status.st_mode)):
            continue
        if is_anothers or status.st_mode & 0o022:
            rights = acl.read_only_except(writer, acl.read(descriptor) or acl.of_mode(status.st_mode))
            if is_anothers:
                rights[acl.USER, status.st_uid] = rights[acl.OWNER, acl.NO_ID] & acl.READ
            acl.write(descriptor, acl.with_mask(rights))
        if entry.is_folder and (default := acl.read(descriptor, acl.DEFAULT)):
            acl.write(descriptor, acl.read_only_except(writer, default), acl.DEFAULT)
        if is_anothers:
            # An owner can always write, so the file passes to root, and its author goes on reading it.
            os.chown(by_descriptor(descriptor), 0, -1)


def has_no_other_link(status: os.stat_result) -> bool:
    return stat.S_ISDIR(status.st_mode) or (stat.S_ISREG(status.st_mode) and status.st_nlink == 1)
