"""POSIX ACLs, read and written as the kernel's extended attribute, on a descriptor."""

import errno
import os
import struct
from collections.abc import Iterable
from functools import reduce
from operator import or_

from gpudesk.adapters.storage.folders import UnsupportedHere, by_descriptor

ACCESS = "system.posix_acl_access"
DEFAULT = "system.posix_acl_default"
OWNER, USER, OWNING_GROUP, GROUP, MASK, OTHERS = 1, 2, 4, 8, 16, 32
ENTER, READ, WRITE = 0b001, 0b101, 0b111
NO_ID = 0xFFFFFFFF
HEADER = struct.pack("<I", 2)
ENTRY = struct.Struct("<HHI")

Acl = dict[tuple[int, int], int]
"""Rights by kind of entry and id."""


def for_users(uids: Iterable[int], rights: int) -> Acl:
    return {(USER, uid): rights for uid in uids}


def allowing_only(entries: Acl) -> Acl:
    mask = max(entries.values(), default=0)
    return {
        (OWNER, NO_ID): WRITE,
        (OWNING_GROUP, NO_ID): 0,
        (MASK, NO_ID): mask,
        (OTHERS, NO_ID): 0,
    } | entries


def of_mode(mode: int) -> Acl:
    """What a file without an ACL has."""
    return {(OWNER, NO_ID): mode >> 6 & 7, (OWNING_GROUP, NO_ID): mode >> 3 & 7, (OTHERS, NO_ID): mode & 7}


def read_only_except(writer: int, acl: Acl) -> Acl:
    """Nobody gains anything, and only the file's owner and `writer` can still write."""
    mask = acl.get((MASK, NO_ID), WRITE)
    masked = {
        key: rights & mask & (WRITE if key == (USER, writer) else READ)
        for key, rights in acl.items()
        if key[0] in (USER, OWNING_GROUP, GROUP)
    }
    return with_mask(acl | masked | {(OTHERS, NO_ID): acl[OTHERS, NO_ID] & READ})


def with_mask(acl: Acl) -> Acl:
    """With the mask that holds no entry back, or with none where nobody is named."""
    entries = {key: rights for key, rights in acl.items() if key[0] != MASK}
    if not any(kind in (USER, GROUP) for kind, _ in entries):
        return entries
    masked = (rights for (kind, _), rights in entries.items() if kind in (USER, OWNING_GROUP, GROUP))
    return entries | {(MASK, NO_ID): reduce(or_, masked)}


def users_with(rights: int, acl: Acl) -> set[int]:
    return {uid for (kind, uid), held in acl.items() if kind == USER and held == rights}


def read(descriptor: int, which: str = ACCESS) -> Acl:
    try:
        value = os.getxattr(by_descriptor(descriptor), which)
    except OSError as error:
        if error.errno == errno.ENODATA:
            return {}
        if error.errno == errno.EOPNOTSUPP:
            raise UnsupportedHere(
                "The file system of the shared folder has no POSIX ACLs.",
                "Ask the administrator to switch them on (on ZFS: acltype=posixacl).",
            ) from None
        raise
    return {(kind, number): rights for kind, rights, number in ENTRY.iter_unpack(value[len(HEADER) :])}


def write(descriptor: int, acl: Acl, which: str = ACCESS) -> None:
    # A folder that is over its quota can refuse even a write that changes nothing.
    if read(descriptor, which) != acl:
        entries = (ENTRY.pack(kind, rights, number) for (kind, number), rights in sorted(acl.items()))
        os.setxattr(by_descriptor(descriptor), which, HEADER + b"".join(entries))
