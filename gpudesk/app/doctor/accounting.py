"""Checks that Slurm's accounting holds people to the site file's rules, and says which it cannot."""

from collections.abc import AsyncIterator, Iterator, Mapping

from gpudesk.adapters.freeipa.people import People
from gpudesk.adapters.slurm import accounting, diagnosis
from gpudesk.adapters.slurm.association_limits import SiteAccounting
from gpudesk.adapters.slurm.command import Slurm
from gpudesk.adapters.slurm.existing_accounts import read_site_accounting
from gpudesk.adapters.slurm.versions import is_before_23_02
from gpudesk.adapters.unix_accounts import UnixAccounts
from gpudesk.app.doctor import freeipa
from gpudesk.app.site import Site
from gpudesk.core import database
from gpudesk.core.deployment import account_of
from gpudesk.core.verdict import Evidence, Verdict, failed, ok, some, warning
from gpudesk.policy.associations import new_default_accounts
from gpudesk.policy.prerequisites import unmet_prerequisites
from gpudesk.runtime import accounts_sync
from gpudesk.runtime.records import read_records

# A limit of a QOS takes the place of the same limit of an association.
RULE_OF_LIMIT = {"GrpTRESRunMins": "gpu_hours", "GrpTRES": "max_gpus", "MaxWall": "max_hours"}
ONLY_THE_HUB = "Only the hub holds people to profiles, cpus_per_gpu and memory_gb_per_gpu."


async def drift(site: Site, evidence: Evidence) -> AsyncIterator[Verdict]:
    records = await database.transact(database.connect(site), read_records, site)
    people = People(freeipa.working_server(site, evidence))
    groups_of = await people.groups_of_members([*site.groups, *records.groups])
    turns = await accounts_sync.account_turns(site, Slurm(), UnixAccounts(), records)
    facts = accounts_sync.Facts(groups_of, records, turns=turns)
    wanted, actual = await accounts_sync.wanted_and_actual(site, Slurm(), facts)
    # The worker lowers what is left of a running job's hours all the time.
    steps = [step for step in accounting.plan(wanted, actual) if not _only_counts_down(step)]
    if steps:
        more = f", and {len(steps) - 1} more" if steps[1:] else ""
        yield failed(
            f"Slurm's accounting differs from the site file. It needs `sacctmgr {' '.join(steps[0])[:200]}`{more}.",
            "Run `gpudesk policy apply`. After a change of the site file, restart the worker first.",
        )
    for unmet in unmet_prerequisites(site, evidence["slurmctld"]):
        yield failed(unmet, "After a change of Slurm's files, restart slurmctld.")
    if site.slurm.parent_account and (stuck := new_default_accounts(site, wanted, actual, {})):
        changes = (
            f"`sacctmgr {' '.join(step)}`" for step in accounting.set_default_accounts(stuck, actual.cluster)
        )
        yield warning(
            f"Plain sbatch fails for {some(stuck)}: their default account is closed. No coordinator can change it.",
            f"Run {', '.join(changes)}.",
        )
    yield ok("Slurm's accounting follows the site file.")


def _only_counts_down(step: list[str]) -> bool:
    return step[-2] == "set" and step[-1].startswith("GrpTRESRunMins=")


async def parent_account(site: Site, evidence: Evidence) -> AsyncIterator[Verdict]:
    settings, parent, worker = evidence["slurmctld"], site.slurm.parent_account or "", account_of("worker")
    inherited = await accounts_sync.limits_of_parent(site, Slurm(), settings)
    is_operator = await diagnosis.admin_level(Slurm(), worker) != "None"
    if not is_operator and parent not in await diagnosis.coordinated_by(Slurm(), worker):
        steps = await accounts_sync.steps_for_worker(site, Slurm())
        mend = " and ".join(f"`sacctmgr {' '.join(step)}`" for step in steps)
        yield failed(f"{worker} is no coordinator of {parent}, so it cannot add people.", f"Run {mend}.")
    of_site = await read_site_accounting(Slurm(), settings)
    for verdict in closed_partitions(site, of_site, settings):
        yield verdict
    if not of_site.enforces_limits:
        yield warning(
            "Slurm enforces no limits. The hub holds notebooks to the rules, and for sbatch the worker only ends "
            "jobs that go beyond their GPU hours.",
            "Ask for `limits` in slurm.conf's AccountingStorageEnforce.",
        )
    in_play = {
        *inherited.qos,
        *(of_site.partitions[p].qos for p in site.partitions.keys() & of_site.partitions),
    }
    replaced = {
        rule: name
        for name, *values in await accounting.show(Slurm(), "qos", "Name", *RULE_OF_LIMIT)
        for (limit, rule), value in zip(RULE_OF_LIMIT.items(), values, strict=True)
        if name in in_play and ("gres/gpu=" in value if "TRES" in limit else value)
    }
    held = [rule for rule in RULE_OF_LIMIT.values() if rule not in replaced]
    words = [f"Below {parent}, Slurm holds sbatch too to {', '.join(held)}."] if held else []
    words += [
        f"For sbatch, the site's QOS {name} takes the place of {rule}." for rule, name in replaced.items()
    ]
    yield ok(" ".join([*words, ONLY_THE_HUB]))


def closed_partitions(site: Site, of_site: SiteAccounting, settings: Mapping[str, str]) -> Iterator[Verdict]:
    """Those that a course or a group with GPU hours needs."""
    parent = site.slurm.parent_account or ""
    needs = {
        site.names.account_of(name): group.profiles for name, group in site.groups.items() if group.gpu_hours
    }
    needs |= {site.names.course_account("*"): site.courses.profiles} if site.courses else {}
    above = [] if is_before_23_02(settings) else [site.names.courses, *of_site.with_parents(parent)]
    closed = {
        name
        for account, profiles in needs.items()
        for name in {site.profiles[profile].partition for profile in profiles} & of_site.partitions.keys()
        if not of_site.partitions[name].accounts.admits(account, *above)
    }
    if closed and above:
        mend = f"Ask for {parent} in their AllowAccounts, or use other partitions."
        yield failed(f"The partitions {some(closed)} do not admit the accounts below {parent}.", mend)
    elif closed:
        yield failed(
            f"The partitions {some(closed)} do not admit the accounts below {parent}: on Slurm 22.05, "
            "AllowAccounts admits only those that it names.",
            "Courses and GPU hours need Slurm 23.02 there, or a partition without AllowAccounts.",
        )
