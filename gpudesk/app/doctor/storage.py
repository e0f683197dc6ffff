"""Checks the homes and the shared folder: that people have theirs, and that the storage helper can make more."""

import os
import subprocess
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from gpudesk.adapters import sudo
from gpudesk.adapters.storage import file_server
from gpudesk.adapters.storage.client import HELPER, HelperFailed, StorageHelper
from gpudesk.adapters.storage.requests import Probe
from gpudesk.app.doctor.services import SUDO_MEND
from gpudesk.app.site import Site
from gpudesk.app.storage_helper import below_homes
from gpudesk.core import mounts
from gpudesk.core.errors import Refusal
from gpudesk.core.verdict import Evidence, Verdict, failed, ok, some, warning

HELPER_MEND = (
    "Check /etc/gpudesk/site.toml. With a file server, check that SSH reaches it, and run "
    "`gpudesk storage installer | ssh root@SERVER python3`."
)
KERBEROS_MEND = (
    "Export and mount the homes with sec=sys for the hub's machine and the nodes, or let gssproxy on each of them "
    "get tickets for users (impersonate = yes, with a delegation rule in FreeIPA)."
)


async def helper(site: Site, _: Evidence) -> AsyncIterator[Verdict]:
    """As the worker, all the way to the file server if there is one."""
    storage = file_server.storage_of(site)
    has_quotas, has_acls = bool(storage.quotas), bool(site.projects or site.courses)
    has_acls |= any(one.groups and Path(one.path).is_relative_to(storage.shared) for one in site.data_sets())
    probes = [Probe("homes", needs_acls=False, needs_quotas=has_quotas)]
    if has_acls or site.data_sets() or storage.shared_server:
        probes.append(Probe("shared", has_acls, needs_quotas=has_quotas and bool(site.projects)))
    try:
        problems = await StorageHelper().refusals(probes)
    except HelperFailed as failure:
        if sudo.has_refused(failure.detail):
            raise Refusal(f"The worker cannot run {HELPER} as root ({failure.detail}).", SUDO_MEND) from None
        raise
    except Refusal as refusal:
        raise Refusal(refusal.cause, _for_administrator(refusal)) from None
    for probe, problem in zip(probes, problems, strict=True):
        folder, server = getattr(storage, probe.root), getattr(storage, f"{probe.root}_server")
        # A site may make its homes by other means.
        if problem and probe.root == "homes" and not (has_quotas or server):
            yield warning(
                f"gpudesk cannot make a new user's home. {problem.cause}", _for_administrator(problem)
            )
        elif problem:
            yield failed(problem.cause, _for_administrator(problem))
        elif server and mounts.mount_of(folder).point == "/":
            yield failed(
                f"This machine has not mounted {server}.", f"Mount it as {folder}, here and on every node."
            )
    # The services read images and data sets from there, and would silently find none.
    if mounts.mount_of(storage.shared).needs_ticket and not os.access(storage.shared, os.R_OK):
        cause = f"{storage.shared} is on NFS with Kerberos, and gpudesk's services have no ticket."
        yield failed(cause, "Export and mount it with sec=sys for the hub's machine and the nodes.")
    yield ok(f"The worker can have folders made in {' and '.join(getattr(storage, p.root) for p in probes)}.")


def _for_administrator(refusal: Refusal) -> str:
    step = refusal.next_step.removeprefix("Ask the administrator to ")
    return step[:1].upper() + step[1:]


def homes(site: Site, evidence: Evidence) -> Iterator[Verdict]:
    uids, homes = evidence["groups"], evidence["user-lookup"]
    missing = {user: home for user, home in homes.items() if mounts.is_missing(home)}
    there = {user: home for user, home in homes.items() if user not in missing}
    if elsewhere := [h for h in missing.values() if below_homes(Path(h).parent, site.storage.homes) is None]:
        yield (warning if there else failed)(
            f"These home folders are not on this machine, and not in {site.storage.homes}: {some(elsewhere)}.",
            "Mount them here and on every node, or set storage.homes to the folder in which gpudesk may make them.",
        )
    if kerberised := {user: home for user, home in there.items() if mounts.mount_of(home).needs_ticket}:
        yield _without_tickets(kerberised, uids)
    if foreign := [home for user, home in there.items() if _owner(home) not in (uids[user], None)]:
        yield failed(
            f"These home folders belong to someone else: {some(foreign)}.",
            "Give each to its user with `chown`. If all belong to nobody, check the Domain in /etc/idmapd.conf.",
        )
    if missing:
        yield ok(
            f"{len(missing)} of the {len(homes)} people tried have no home yet, and get it at their first start."
        )
    else:
        yield ok("The people tried have their home folders on this machine.")


def _owner(home: str) -> int | None:
    """None where a squashed root may not look."""
    try:
        return Path(home).stat().st_uid
    except OSError:
        return None


def _without_tickets(homes: dict[str, str], uids: dict[str, int]) -> Verdict:
    def may_enter(user: str) -> bool:
        listing = ["ls", "-d", f"{homes[user]}/."]
        done = subprocess.run(
            listing, user=uids[user], group=uids[user], extra_groups=[], capture_output=True
        )
        return not done.returncode

    found = "The homes are on NFS with Kerberos, and gpudesk's jobs have no ticket"
    if shut_out := [user for user in homes if not may_enter(user)]:
        return failed(f"{found}, so these people cannot reach theirs: {some(shut_out)}.", KERBEROS_MEND)
    return warning(
        f"{found} of their own. The people tried get in here, by gssproxy or by a ticket from a login.",
        f"Run this with --as and someone who is logged in nowhere. If that fails: {KERBEROS_MEND}",
    )
