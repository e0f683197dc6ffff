"""A project's team folder."""

import os

from gpudesk.adapters.storage import acl
from gpudesk.adapters.storage.folders import Folder, TooManyFilesError
from gpudesk.adapters.storage.permissions import ahead_of_the_group, make_read_only, share_with, shut_out
from gpudesk.adapters.storage.quotas import Quotas
from gpudesk.adapters.storage.requests import TeamFolder
from gpudesk.adapters.storage.valid_requests import check_ids, check_name, check_quota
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
        kept_out = shut_out(folder, team.member_uids)
        if team.is_open:
            members = GROUP_WRITES | ahead_of_the_group(team.member_uids, acl.WRITE)
            share_with(folder, members, lambda status: status.st_gid == team.gid, kept_out)
        else:
            _close(folder, team, kept_out)


def _close(folder: Folder, team: TeamFolder, kept_out: acl.Acl) -> None:
    readers = {(acl.OWNING_GROUP, acl.NO_ID): acl.READ} | ahead_of_the_group(team.member_uids, acl.READ)
    entries = readers | acl.for_users(filter(None, [team.owner_uid]), acl.WRITE)
    acl.write(folder.descriptor, acl.closed_but_for(kept_out | entries))
    if acl.read(folder.descriptor, acl.DEFAULT) == acl.closed_but_for(entries):
        return
    try:
        make_read_only(folder, team.owner_uid or 0)
    except TooManyFilesError:
        raise Refusal(
            f"{folder.path} holds so many files that some are still writable.", "This is tried again."
        ) from None
    # Last, since it tells the next run that the walk was finished.
    acl.write(folder.descriptor, acl.closed_but_for(entries), acl.DEFAULT)
