"""`gpudesk policy`"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from gpudesk.adapters.slurm.command import Slurm
from gpudesk.adapters.slurm.control import configuration
from gpudesk.adapters.slurm.existing_accounts import read_existing_limits
from gpudesk.adapters.unix_accounts import UnixAccounts
from gpudesk.app.site import Site, load_site
from gpudesk.core.cli_options import AdminOption, SiteOption, password_of
from gpudesk.core.deployment import folder_of
from gpudesk.core.errors import Refusal
from gpudesk.core.verdict import some
from gpudesk.policy.prerequisites import unmet_prerequisites
from gpudesk.policy.records import NO_RECORDS, Records
from gpudesk.policy.rules_in_words import all_rules, explain_access
from gpudesk.runtime import accounts_sync

if TYPE_CHECKING:
    from gpudesk.adapters.freeipa.people import People

UP_TO_DATE = "Slurm has everything that the site file asks for."
NOTHING_TO_APPLY = (
    'With slurm.accounts = "existing" there is nothing to apply: Slurm\'s own accounts, QOS and limits hold. '
    "`gpudesk policy explain USER` shows them."
)
app = typer.Typer(help="Put the site file's rules into Slurm.", no_args_is_help=True)


@contextmanager
def _freeipa(site: Site) -> Iterator["People"]:
    # Imported here because `requests` would slow every other command down.
    from gpudesk.adapters.freeipa.connection import Unreachable
    from gpudesk.adapters.freeipa.people import People

    try:
        yield People(site.freeipa)
    except Unreachable as failure:
        next_step = "Nothing was changed. Check [freeipa] in the site file."
        raise Refusal(f"{failure.cause} {failure.detail}.", next_step) from None


def _records(site: Site) -> Records:
    from gpudesk.core import database
    from gpudesk.runtime.records import read_records

    # Before `gpudesk hub prepare` there are none. A folder that is closed to the caller is an error below.
    if not folder_of(site, "worker").exists():
        return NO_RECORDS
    try:
        return asyncio.run(database.transact(database.connect(site), read_records, site))
    except Refusal as refusal:
        raise Refusal(refusal.cause, "Run this as root, after `gpudesk hub prepare`.") from None


def facts_of(site: Site) -> accounts_sync.Facts:
    records = _records(site)
    with _freeipa(site) as people:
        groups_of = asyncio.run(people.groups_of_members([*site.groups, *records.groups]))
    turns = asyncio.run(accounts_sync.account_turns(site, Slurm(), UnixAccounts(), records))
    return accounts_sync.Facts(groups_of, records, turns=turns)


def _show(step: list[str]) -> None:
    print("sacctmgr", *step)


@app.command()
def plan(site: SiteOption = None) -> None:
    """Say what holds people to each rule, and show what `apply` would change in Slurm's accounting."""
    loaded = load_site(site)
    facts = facts_of(loaded) if loaded.slurm.makes_accounts else None
    steps = asyncio.run(accounts_sync.plan(loaded, Slurm(), facts)) if facts else []
    settings = asyncio.run(configuration(Slurm()))
    rules = all_rules(loaded)
    for rule in rules:
        print(f"{rule.key:{max(len(each.key) for each in rules)}}  {rule.enforced_by} ({rule.how})")
    for unmet in unmet_prerequisites(loaded, settings):
        print(f"Not all of this holds yet: {unmet}")
    if facts and (others := asyncio.run(accounts_sync.would_be_shut_out(loaded, Slurm(), facts, settings))):
        print(
            f"These ran jobs in the last 30 days, and are in no group and no Slurm account: {some(others)}. "
            "So that their sbatch goes on working, first run "
            f"`sacctmgr add user {','.join(others)} account=ACCOUNT cluster={settings['ClusterName']}`."
        )
    print()
    for step in steps:
        _show(step)
    if not steps:
        print(UP_TO_DATE if facts else NOTHING_TO_APPLY)


@app.command()
def apply(site: SiteOption = None) -> None:
    """Make those changes now, as the worker does by itself. Needs Slurm's admin level."""
    loaded = load_site(site)
    if not loaded.slurm.makes_accounts:
        print(NOTHING_TO_APPLY)
    elif not asyncio.run(accounts_sync.apply(loaded, Slurm(), UnixAccounts(), facts_of(loaded), _show)):
        print(UP_TO_DATE)


@app.command()
def explain(user: str, site: SiteOption = None) -> None:
    """Say what someone may use, and which rule says so."""
    loaded = load_site(site)
    with _freeipa(loaded) as people:
        name = asyncio.run(people.true_name(user))
        person = asyncio.run(people.get(name))
    if person is None:
        raise Refusal(f"FreeIPA has no user {user}.", "Check the spelling.")
    if not person.is_active:
        state = "disabled" if person.disabled else "expired"
        print(f"{person.name} may use nothing: the account is {state}.")
        return
    print(f"{person.name} is in: {', '.join(sorted(person.groups)) or 'no group'}")
    limits = asyncio.run(read_existing_limits(Slurm())) if loaded.slurm.has_own_accounts else None
    records = _records(loaded) if loaded.slurm.makes_accounts else NO_RECORDS
    print(*explain_access(loaded, person.name, person.groups, records, limits), sep="\n")


@app.command()
def worker_role(admin: AdminOption = "admin", site: SiteOption = None) -> None:
    """Give the worker's FreeIPA account exactly the permissions that projects and courses need."""
    from gpudesk.adapters.freeipa.service_accounts import as_admin, ensure_worker_role

    loaded = load_site(site)
    changes = ensure_worker_role(as_admin(loaded.freeipa, admin, password_of(admin)), loaded)
    print(*changes or ["The worker has these permissions already."], sep="\n")
