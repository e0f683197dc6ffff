"""Opens a data set's folder to its groups alone, and links it into the shared folder under its name."""

import contextlib
import os
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path

from gpudesk.adapters.storage import acl
from gpudesk.adapters.storage.folders import Folder, TooManyFilesError, shared_area
from gpudesk.adapters.storage.requests import PROJECTS, PUBLISHED, DataFolder, Publication
from gpudesk.adapters.storage.sharing import DATA_SET_DEFAULT, make_read_only, member_entries
from gpudesk.adapters.storage.validation import check_ids, check_name
from gpudesk.core.data_sets import RESERVED_NAMES, steps_to
from gpudesk.core.errors import NotAllowed, Refusal


def ensure_data_folder(wanted: DataFolder, top: Folder, site_folders: Mapping[str, str]) -> None:
    check_name(wanted.name)
    is_linked = _is_linked(top, wanted)
    if wanted.is_withdrawn:
        if is_linked:
            os.unlink(wanted.name, dir_fd=top.descriptor)
        # A folder that is gone, or has changed hands, needs no closing.
        with contextlib.suppress(Refusal), _opened(wanted, top, {}) as folder:
            acl.write(folder.descriptor, acl.allowing_only({}))
        return
    needs_link = not is_linked and Path(wanted.path) != top.path / wanted.name
    if wanted.name in RESERVED_NAMES or (needs_link and top.has(wanted.name)):
        raise Refusal(f"{top.path / wanted.name} is taken.", "Choose another name.")
    if not wanted.is_only_linked:
        open_to_readers(wanted, top, site_folders)
    if needs_link:
        # Proves that root is not squashed here, or the link would not be root's.
        top.try_making()
        os.symlink(wanted.path, wanted.name, dir_fd=top.descriptor)


def open_to_readers(wanted: DataFolder, top: Folder, site_folders: Mapping[str, str]) -> None:
    with _opened(wanted, top, site_folders) as folder:
        if wanted.gids is None:
            _require_traversable(folder, None)
            return
        check_ids(*wanted.gids, *wanted.reader_uids)
        groups = {(acl.GROUP, gid): acl.READ for gid in wanted.gids}
        acl.write(folder.descriptor, acl.allowing_only(groups | member_entries(wanted.reader_uids, acl.READ)))
        if wanted.owner_uid or Path(wanted.path).is_relative_to(top.path / PROJECTS):
            _keep_readers_from_writing(folder)


def _keep_readers_from_writing(folder: Folder) -> None:
    """What is made in a team folder, or moved from one, has an ACL that lets the whole team write."""
    try:
        make_read_only(folder, folder.status.st_uid)
    except TooManyFilesError:
        # Where nothing was inherited, a slow file server is no reason to take a data set off the cards.
        if acl.read(folder.descriptor, acl.DEFAULT) not in ({}, DATA_SET_DEFAULT):
            raise Refusal(
                f"{folder.path} holds so many files that some are still writable for its readers.",
                "Try again, or pack the files into fewer archives.",
            ) from None
    else:
        acl.write(folder.descriptor, DATA_SET_DEFAULT, acl.DEFAULT)


def _is_linked(top: Folder, wanted: DataFolder) -> bool:
    if not top.has(wanted.name):
        return False
    status = top.status_of(wanted.name)
    is_roots_link = stat.S_ISLNK(status.st_mode) and status.st_uid == 0
    return is_roots_link and os.readlink(wanted.name, dir_fd=top.descriptor) == wanted.path


@contextlib.contextmanager
def _opened(wanted: DataFolder, top: Folder, site_folders: Mapping[str, str]) -> Iterator[Folder]:
    """Only a folder that the site file names, or one whose owner could have shared it by hand."""
    is_sites = not wanted.owner_uid and site_folders.get(wanted.name) == wanted.path
    if not is_sites:
        check_ids(wanted.owner_uid)
    if top.path not in Path(wanted.path).parents:
        raise NotAllowed(f"{wanted.path} is not below {top.path}.", "Move the data to a folder there.")
    with contextlib.ExitStack() as stack:
        folder = top
        for step in steps_to(wanted.path, str(top.path))[1]:
            _require_traversable(folder, wanted.gids)
            if not folder.has(step):
                raise Refusal(f"There is no folder {folder.path / step}.", "Check the spelling.")
            try:
                folder = stack.enter_context(folder.open(step))
            except Refusal as refusal:
                raise Refusal(refusal.cause, "Give a path to a folder, without links.") from None
        if not is_sites and folder.status.st_uid != wanted.owner_uid:
            raise NotAllowed(f"{folder.path} belongs to someone else.", "Only its owner can share a folder.")
        yield folder


def _require_traversable(folder: Folder, gids: list[int] | None) -> None:
    status = folder.status
    if status.st_mode & stat.S_IXOTH:
        return
    rights = acl.read(folder.descriptor)
    owning = rights.get((acl.OWNING_GROUP, acl.NO_ID), status.st_mode >> 3)
    if gids is None or not all(
        rights.get((acl.GROUP, gid), owning if gid == status.st_gid else 0) & status.st_mode >> 3 & acl.ENTER
        for gid in gids
    ):
        raise Refusal(
            f"{folder.path} is closed to some of the readers.", "Open it, or move the data out of it."
        )


def publish(publication: Publication, top: Folder) -> None:
    with shared_area(top, PUBLISHED.parent.name) as area:
        flags = os.O_CREAT | os.O_WRONLY | os.O_TRUNC | os.O_NOFOLLOW
        descriptor = os.open("draft", flags, 0o644, dir_fd=area.descriptor)
        with os.fdopen(descriptor, "w", encoding="utf-8") as draft:
            draft.write(publication.text)
        os.rename("draft", PUBLISHED.name, src_dir_fd=area.descriptor, dst_dir_fd=area.descriptor)
