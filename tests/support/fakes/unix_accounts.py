"""The accounts that SSSD would tell of: those of the fake FreeIPA, with no cache in between."""

import pwd

from gpudesk.adapters.unix_accounts import UnixAccounts
from gpudesk.core import deployment

LOCAL = {"root": 0} | {deployment.account_of(name): 900 + n for n, name in enumerate(deployment.SERVICES)}


class FakeUnixAccounts(UnixAccounts):
    def __init__(self, freeipa, homes):
        self._directory, self._homes = freeipa.directory, homes

    def _uids(self):
        return LOCAL | {name: int(u.entry["uidnumber"][0]) for name, u in list(self._directory.users.items())}

    def by_name(self, name):
        uid = self._uids()[name]
        return pwd.struct_passwd((name, "*", uid, uid, name, f"{self._homes}/{name}", "/bin/bash"))

    def by_uid(self, uid):
        return self.by_name({number: name for name, number in self._uids().items()}[uid])

    def gid_of(self, group):
        return int(self._directory.groups[group].entry["gidnumber"][0])

    def gids_of(self, name):
        return [self.gid_of(group) for group in self._directory.groups_of(name) - {"ipausers"}]
