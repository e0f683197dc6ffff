"""A project's team folder."""

import os

from gpudesk.adapters.storage import acl
from gpudesk.adapters.storage.folders import Folder, TooManyFilesError
from gpudesk.adapters.storage.quotas import Quotas
from gpudesk.adapters.storage.requests import TeamFolder
from gpudesk.adapters.storage.sharing import former_member_entries, make_read_only, member_entries, share_with
from gpudesk.adapters.storage.validation import check_ids, check_name, check_quota
from gpudesk.core.errors import Refusal

GROUP_WRITES = {(acl.OWNING_GROUP, acl.NO_ID): acl.WRITE}


def ensure_team_folder(team: TeamFolder, quotas: Quotas) -> None:
    check_name(team.name)
    check_ids(team.gid, *team.member_uids, *filter(None, [team.owner_uid]))
    check_quota(team.quota_gb)

    if not (team.is_open or quotas.parent.has(team.name)):
        return  # An administrator has cleared it away.

    def prepare(draft: Folder) -> None:
        os.fchown(draft.descriptor, 0, team.gid)
        os.fchmod(draft.descriptor, 0o2770)

    with quotas.parent.ensure(team.name, prepare, quotas.make_folder) as folder:
        folder.require_owner(0, team.gid)
        quotas.limit(folder, team.gid, team.quota_gb)
        denied = former_member_entries(folder, team.member_uids)
        if team.is_open:
            members = GROUP_WRITES | member_entries(team.member_uids, acl.WRITE)
            share_with(folder, members, lambda status: status.st_gid == team.gid, denied)
        else:
            _close(folder, team, denied)


def _close(folder: Folder, team: TeamFolder, denied: acl.Acl) -> None:
    readers = {(acl.OWNING_GROUP, acl.NO_ID): acl.READ} | member_entries(team.member_uids, acl.READ)
    entries = readers | acl.for_users(filter(None, [team.owner_uid]), acl.WRITE)
    acl.write(folder.descriptor, acl.allowing_only(denied | entries))
    if acl.read(folder.descriptor, acl.DEFAULT) == acl.allowing_only(entries):
        return
    try:
        make_read_only(folder, team.owner_uid or 0)
    except TooManyFilesError:
        raise Refusal(
            f"{folder.path} holds so many files that some are still writable.", "This is tried again."
        ) from None
    # Last, since it tells the next run that the walk was finished.
    acl.write(folder.descriptor, acl.allowing_only(entries), acl.DEFAULT)
