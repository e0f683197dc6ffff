"""Checks FreeIPA's servers, gpudesk's two accounts there, and that this machine knows the people."""

import pwd
from collections.abc import AsyncIterator, Iterator

from gpudesk.adapters.freeipa import diagnosis, password_policy
from gpudesk.adapters.freeipa.diagnosis import Greeting, Rights
from gpudesk.adapters.freeipa.people import People
from gpudesk.app.doctor.expiry_and_skew import clock_skew, day, expiry
from gpudesk.app.site import Site
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.access import FreeIpa
from gpudesk.core.verdict import Evidence, Verdict, failed, ok, some, warning

SAMPLE_PER_GROUP = 5
SSSD_MEND = (
    "Check `systemctl status sssd`, and that /etc/nsswitch.conf has sss for passwd. Then run `sss_cache -E`."
)


def servers(site: Site) -> list[str]:
    return list(dict.fromkeys([site.freeipa.server, *site.freeipa.replicas]))


def working_server(site: Site, evidence: Evidence, check: str = "hub-account") -> FreeIpa:
    """The first server that has passed that check."""
    name = next(each for each in servers(site) if f"{check} {each}" in evidence)
    return diagnosis.without_replicas(site.freeipa, name)


def server(site: Site, name: str, _: Evidence) -> Iterator[Verdict]:
    greeting = diagnosis.greet(diagnosis.without_replicas(site.freeipa, name))
    ends = greeting.certificate_ends
    yield from expiry("Its certificate", ends, f"Run `getcert list` on {name} to see why it is not renewed.")
    yield ok(f"It answers, with a certificate that is trusted and lasts until {day(ends)}.", greeting)


def clock(name: str, evidence: Evidence) -> Verdict:
    return clock_skew(name, Greeting(*evidence[f"freeipa {name}"]).seconds_ahead)


def hub_account(site: Site, name: str, _: Evidence) -> Iterator[Verdict]:
    account = site.freeipa.account
    settings = diagnosis.without_replicas(site.freeipa, name)
    rights = diagnosis.rights_of(settings, account, settings.password_file)
    yield from _common_problems(account, rights)
    if roles := set(rights.roles) - {password_policy.ROLE}:
        yield warning(
            f"{account} has roles, though the hub only reads: {some(roles)}.",
            f"Run `ipa role-remove-member ROLE --users={account}`.",
        )
    yield ok(f"The hub logs in as {account}, which only reads.")


def worker_account(site: Site, evidence: Evidence) -> Iterator[Verdict]:
    settings, courses = working_server(site, evidence, "freeipa"), site.courses
    account = settings.worker_account
    rights = diagnosis.rights_of(settings, account, settings.worker_password_file)
    yield from _common_problems(account, rights)
    lacking = diagnosis.missing_permissions(
        rights, courses.students_group if courses else None, bool(courses and courses.new_accounts)
    )
    if lacking and (courses or site.projects) and "admins" not in rights.groups:
        yield failed(
            f"{account} lacks permissions that projects and courses need: {some(lacking)}.",
            "Run `gpudesk policy worker-role`.",
        )
    yield ok(f"The worker logs in as {account}, which has the permissions that it needs.")


def _common_problems(account: str, rights: Rights) -> Iterator[Verdict]:
    if rights.password_ends:
        yield from expiry(
            f"The password of {account}", rights.password_ends, diagnosis.how_to_extend_password(account)
        )
    if "admins" in rights.groups:
        yield warning(
            f"{account} is in admins, so its password is worth the whole realm.",
            f"Run `ipa group-remove-member admins --users={account}`.",
        )


async def groups(site: Site, evidence: Evidence) -> AsyncIterator[Verdict]:
    """Its evidence is some members of each group, with their uids."""
    people = People(working_server(site, evidence))
    groups_of = await people.groups_of_members(site.login_groups)
    members = {
        group: sorted(user for user in groups_of if group in groups_of[user]) for group in site.login_groups
    }
    mend = "Add people with `ipa group-add-member GROUP --users=NAME`, or correct the names in the site file."
    tried = {user for group in site.groups for user in members[group][:SAMPLE_PER_GROUP]}
    if external := await people.external_groups(site.login_groups):
        yield (warning if tried else failed)(
            f"The members of {some(external)} come from an Active Directory trust, and cannot sign in.",
            "gpudesk knows only FreeIPA's own users. Give each an account there, with `ipa user-add`.",
        )
    if not tried and not external:
        raise Refusal(f"{site.freeipa.account} sees nobody in the site's groups: {some(site.groups)}.", mend)
    filled_by_courses = site.courses and site.courses.students_group
    if empty := [group for group in members if not members[group] and group != filled_by_courses]:
        yield warning(f"These groups are empty, or not in FreeIPA: {some(empty)}.", mend)
    sample = await people.get_many(tried)
    uids = {name: person.uid for name, person in sorted(sample.items()) if person and person.is_active}
    yield ok(f"{len(groups_of)} people may log in.", uids)


def user_lookup(evidence: Evidence) -> Iterator[Verdict]:
    """Its evidence is their home folders."""
    homes, unknown, shadowed = {}, [], []
    for name, uid in evidence["groups"].items():
        try:
            account = pwd.getpwnam(name)
        except KeyError:
            unknown.append(name)
            continue
        homes[name] = account.pw_dir
        if account.pw_uid != uid:
            shadowed.append(f"{name} ({account.pw_uid} here, {uid} there)")
    if unknown:
        yield failed(f"FreeIPA knows {some(unknown)}, but this machine does not.", SSSD_MEND)
    if shadowed:
        yield failed(
            f"This machine and FreeIPA disagree on uids: {some(shadowed)}.",
            "Remove the local account of that name from /etc/passwd or, with an Active Directory trust, put "
            "FreeIPA's domain first in SSSD's domain_resolution_order. Then run `sss_cache -E`.",
        )
    if not evidence["groups"]:
        yield failed(
            "Everyone who was tried is disabled or expired.", "Run `ipa user-enable`, or add people."
        )
    yield ok(f"This machine knows the {len(homes)} people tried, by the same uids.", homes)
