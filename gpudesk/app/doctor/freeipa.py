"""Checks FreeIPA's servers, gpudesk's two accounts there, and that this machine knows the people."""

import pwd
from collections.abc import Iterator

from gpudesk.adapters.freeipa import diagnosis, password_policy
from gpudesk.adapters.freeipa.diagnosis import Greeting, Rights
from gpudesk.adapters.freeipa.people import People
from gpudesk.app.doctor.expiry import day, expiry, skew
from gpudesk.app.site import Site
from gpudesk.core.settings.access import FreeIpa
from gpudesk.core.verdict import Evidence, Verdict, failed, ok, some, summed_up, warning

SAMPLE_PER_GROUP = 5
SSSD_MEND = (
    "Check `systemctl status sssd`, and that /etc/nsswitch.conf has sss for passwd. Then run `sss_cache -E`."
)


def servers(site: Site) -> list[str]:
    return list(dict.fromkeys([site.freeipa.server, *site.freeipa.replicas]))


def working(site: Site, evidence: Evidence, check: str = "hub-account") -> FreeIpa:
    """The first server that has passed that check."""
    return diagnosis.only(site.freeipa, next(each for each in servers(site) if f"{check} {each}" in evidence))


def server(site: Site, name: str, _: Evidence) -> Verdict:
    greeting = diagnosis.greet(diagnosis.only(site.freeipa, name))
    ends = greeting.certificate_ends
    return summed_up(
        expiry("Its certificate", ends, f"Run `getcert list` on {name} to see why it is not renewed."),
        ok(f"It answers, with a certificate that is trusted and lasts until {day(ends)}.", greeting),
    )


def clock(name: str, evidence: Evidence) -> Verdict:
    return skew(name, Greeting(*evidence[f"freeipa {name}"]).seconds_ahead)


def hub_account(site: Site, name: str, _: Evidence) -> Verdict:
    account = site.freeipa.account
    rights = diagnosis.rights_of(diagnosis.only(site.freeipa, name), account, site.freeipa.password_file)
    problems = list(_common_problems(account, rights))
    if roles := set(rights.roles) - {password_policy.ROLE}:
        problems.append(
            warning(
                f"{account} has roles, though the hub only reads: {some(roles)}.",
                f"Run `ipa role-remove-member ROLE --users={account}`.",
            )
        )
    return summed_up(problems, ok(f"The hub logs in as {account}, which only reads."))


def worker_account(site: Site, evidence: Evidence) -> Verdict:
    account, courses = site.freeipa.worker_account, site.courses
    rights = diagnosis.rights_of(
        working(site, evidence, "freeipa"), account, site.freeipa.worker_password_file
    )
    problems = list(_common_problems(account, rights))
    lacking = diagnosis.lacking(
        rights, courses.students_group if courses else None, bool(courses and courses.new_accounts)
    )
    if lacking and (courses or site.projects) and "admins" not in rights.groups:
        problems.append(
            failed(
                f"{account} lacks permissions that projects and courses need: {some(lacking)}.",
                "Run `gpudesk policy worker-role`.",
            )
        )
    return summed_up(
        problems, ok(f"The worker logs in as {account}, which has the permissions that it needs.")
    )


def _common_problems(account: str, rights: Rights) -> Iterator[Verdict]:
    if rights.password_ends:
        yield from expiry(
            f"The password of {account}", rights.password_ends, diagnosis.extend_password(account)
        )
    if "admins" in rights.groups:
        yield warning(
            f"{account} is in admins, so its password is worth the whole realm.",
            f"Run `ipa group-remove-member admins --users={account}`.",
        )


async def groups(site: Site, evidence: Evidence) -> Verdict:
    """Its evidence is some members of each group, with their uids."""
    people = People(working(site, evidence))
    groups_of = await people.groups_of_members(site.login_groups)
    members = {
        group: sorted(user for user in groups_of if group in groups_of[user]) for group in site.login_groups
    }
    mend = "Add people with `ipa group-add-member GROUP --users=NAME`, or correct the names in the site file."
    if not any(members[group] for group in site.groups):
        return failed(f"{site.freeipa.account} sees nobody in the site's groups: {some(site.groups)}.", mend)
    sample = await people.get_many(
        {user for group in site.groups for user in members[group][:SAMPLE_PER_GROUP]}
    )
    # Courses fill the students group.
    empty = {group for group in members if not members[group]} - {
        site.courses and site.courses.students_group
    }
    return summed_up(
        [warning(f"These groups are empty, or not in FreeIPA: {some(empty)}.", mend)] if empty else [],
        ok(
            f"{len(groups_of)} people may log in.",
            {name: person.uid for name, person in sorted(sample.items()) if person and person.is_active},
        ),
    )


def user_lookup(evidence: Evidence) -> Verdict:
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
    problems = []
    if unknown:
        problems.append(failed(f"FreeIPA knows {some(unknown)}, but this machine does not.", SSSD_MEND))
    if shadowed:
        problems.append(
            failed(
                f"This machine and FreeIPA disagree on uids: {some(shadowed)}.",
                "Remove the local account of that name from /etc/passwd, and run `sss_cache -E`.",
            )
        )
    if not evidence["groups"]:
        problems.append(
            failed("Everyone who was tried is disabled or expired.", "Run `ipa user-enable`, or add people.")
        )
    return summed_up(
        problems, ok(f"This machine knows the {len(homes)} people tried, by the same uids.", homes)
    )
