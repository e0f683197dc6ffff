"""Packs a course's hand-ins as a zip. Root reads them, so it takes only what each student owns.

Each student has a share of the zip, so that nobody's files keep another's out.
"""

import contextlib
import os
import re
import stat
import time
import zipfile
from collections import Counter, deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import BinaryIO

from gpudesk.adapters.storage.course_folders import student_of
from gpudesk.adapters.storage.folders import MAX_DEPTH, Entry, Folder, by_descriptor, names_in, opened
from gpudesk.adapters.storage.requests import COURSES, GB, HAND_IN
from gpudesk.adapters.storage.validation import check_name
from gpudesk.core.errors import Refusal

MAX_BYTES = GB
MAX_ENTRIES = 100_000
FEWEST_ENTRIES_EACH = 2_000
MOST_NOTES_EACH = 200
CHUNK = 2**20
LEFT_OUT = "left out.txt"
# Windows reads "\" and ":" as parts of a path. Surrogates stand for bytes that are not UTF-8.
UNSAFE = re.compile(r"[\x00-\x1f\x7f\\:\ud800-\udfff]")
# A zip holds dates from 1980 to 2107.
EARLIEST, LATEST = 315_700_000, 4_300_000_000

Parts = tuple[str, ...]


@dataclass
class HandIn:
    login: str
    student: int | None
    sizes: dict[Parts, int] = field(default_factory=dict)
    """Of the files that go into the zip."""
    left_out: dict[Parts, str] = field(default_factory=dict)


def pack(shared: Folder, course: str, output: BinaryIO) -> None:
    check_name(course)
    try:
        with shared.open(COURSES) as courses, courses.open(course) as folder:
            courses.require_only_root_writes()
            folder.require_only_root_writes()
            hand_ins = folder.open(HAND_IN)
    except FileNotFoundError:
        raise Refusal(f"The course {course} has no hand-in folder yet.", "Apply its roster first.") from None
    with hand_ins:
        logins = [name for name in hand_ins.names() if not name.startswith(".")]
        most_entries = max(FEWEST_ENTRIES_EACH, MAX_ENTRIES // max(len(logins), 1))
        found = [_scan(hand_ins, login, most_entries) for login in logins]
        share = fair_share([sum(each.sizes.values()) for each in found], MAX_BYTES)
        with zipfile.ZipFile(output, "w") as archive:
            for each in found:
                _leave_out_largest(each, share)
                _add_folder(archive, hand_ins, each)
            if notes := [note for each in found for note in _notes(each)]:
                heading = f"These are not in the zip. A notebook of yours finds them in {hand_ins.path}.\n\n"
                archive.writestr(LEFT_OUT, heading + "".join(notes))


def fair_share(needs: Collection[int], room: int) -> int:
    """The most that anyone gets. What those with little do not need goes to the others."""
    for served, need in enumerate(sorted(needs)):
        if need > (share := room // (len(needs) - served)):
            return share
        room -= need
    return max(needs, default=0)


def _scan(hand_ins: Folder, login: str, most_entries: int) -> HandIn:
    """Level by level, so that an environment or a data set does not crowd out the work that lies beside it."""
    with opened(hand_ins.descriptor, (login,)) as top:
        student = student_of(Folder(top.descriptor, hand_ins.path / login)) if top and top.is_folder else None
    if student is None:
        return HandIn(login, None, left_out={(login,): "not a student's folder"})
    found, folders, room = HandIn(login, student), deque[Parts]([(login,)]), most_entries
    while folders:
        with _reopened(hand_ins, folders.popleft(), student) as folder:
            if not (folder and folder.is_folder):
                continue
            most = min(room, most_entries // 2)
            names = list(islice(names_in(folder.descriptor), most + 1))
            if len(names) > most:
                found.left_out[folder.parts] = f"too many files, so only {most:,} of this folder's are taken"
            for name in names[:most]:
                room -= 1
                with opened(folder.descriptor, (*folder.parts, name)) as entry:
                    if not entry:
                        continue
                    if obstacle := _obstacle(entry, student):
                        found.left_out[entry.parts] = obstacle
                    elif entry.is_folder:
                        folders.append(entry.parts)
                    else:
                        found.sizes[entry.parts] = entry.status.st_size
    return found


def _obstacle(entry: Entry, student: int | None) -> str | None:
    if not entry.is_folder and not stat.S_ISREG(entry.status.st_mode):
        return "a link or a special file"
    if entry.status.st_uid != student:
        return "belongs to someone else"
    return "nested too deeply" if entry.is_folder and len(entry.parts) >= MAX_DEPTH else None


@contextlib.contextmanager
def _reopened(hand_ins: Folder, parts: Parts, student: int | None) -> Iterator[Entry | None]:
    """Each step is checked again, as the student may have swapped it since the scan."""
    with contextlib.ExitStack() as stack:
        entry = stack.enter_context(opened(hand_ins.descriptor, parts[:1]))
        for depth in range(2, len(parts) + 1):
            entry = entry and stack.enter_context(opened(entry.descriptor, parts[:depth]))
            if entry and _obstacle(entry, student):
                entry = None
        yield entry


def _leave_out_largest(hand_in: HandIn, share: int) -> None:
    total = sum(hand_in.sizes.values())
    for parts, size in Counter(hand_in.sizes).most_common():
        if total <= share:
            break
        total -= hand_in.sizes.pop(parts)
        hand_in.left_out[parts] = (
            f"{size / 2**20:,.1f} MB, and the zip has {share / 2**20:,.0f} MB for this student"
        )


def _add_folder(archive: zipfile.ZipFile, hand_ins: Folder, hand_in: HandIn) -> None:
    if hand_in.student is not None:
        archive.mkdir(_name((hand_in.login,)), 0o755)
    taken = Counter[str]()
    for parts, size in sorted(hand_in.sizes.items()):
        name = _name(parts)
        while name in taken:
            taken[name] += 1
            name = f"{name}_{taken[name]}"
        taken[name] = 1
        with _reopened(hand_ins, parts, hand_in.student) as entry:
            if not entry or entry.is_folder:
                hand_in.left_out[parts] = "changed while the zip was made"
                continue
            try:
                source = os.open(by_descriptor(entry.descriptor), os.O_RDONLY | os.O_NONBLOCK)
            except OSError as error:
                hand_in.left_out[parts] = str(error.strerror)
                continue
            if entry.status.st_size > size:
                hand_in.left_out[parts] = "grew while the zip was made, so its end is missing"
            _add(archive, name, source, size, entry.status.st_mtime)


def _add(archive: zipfile.ZipFile, name: str, source: int, size: int, changed_at: float) -> None:
    info = zipfile.ZipInfo(name, time.localtime(min(max(changed_at, EARLIEST), LATEST))[:6])
    info.compress_type = zipfile.ZIP_DEFLATED
    info.external_attr = (stat.S_IFREG | 0o644) << 16
    with os.fdopen(source, "rb") as file, archive.open(info, "w") as packed:
        while chunk := file.read(min(size, CHUNK)):
            packed.write(chunk)
            size -= len(chunk)


def _notes(hand_in: HandIn) -> list[str]:
    notes = [f"{_name(parts)}: {why}\n" for parts, why in sorted(hand_in.left_out.items())]
    if len(notes) > MOST_NOTES_EACH:
        notes[MOST_NOTES_EACH:] = [f"{hand_in.login}: and {len(notes) - MOST_NOTES_EACH:,} more\n"]
    return notes


def _name(parts: Parts) -> str:
    return UNSAFE.sub("_", "/".join(parts))
