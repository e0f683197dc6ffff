"""The steps of an installation in Slurm: its accounting, and those parts of its files that gpudesk has made."""

import asyncio
import contextlib
import os
import shutil
import socket
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from gpudesk.adapters.slurm.accounting import read_accounting
from gpudesk.adapters.slurm.command import NoAnswer, Slurm
from gpudesk.adapters.slurm.control import configuration
from gpudesk.adapters.unix_accounts import UnixAccounts
from gpudesk.app.cli.policy import facts_of
from gpudesk.app.machines.commands import run
from gpudesk.app.site import Site
from gpudesk.core.deployment import account_of
from gpudesk.core.errors import Refusal
from gpudesk.core.files import replacing
from gpudesk.core.verdict import some
from gpudesk.policy.job_submit import is_as_generated, job_submit_lua
from gpudesk.policy.prerequisites import OUT_OF_DATE, unmet_prerequisites
from gpudesk.policy.slurm_conf import slurm_conf
from gpudesk.runtime import accounts_ownership, accounts_sync
from gpudesk_spawner.install.steps import Plan, with_commands


def add_steps(plan: Plan, site: Site, installed: Site | None, is_readable: bool) -> None:
    """`is_readable` says that the hub's account in FreeIPA works, without which the steps cannot be listed."""
    if installed:
        _refuse_new_prefix(installed, site)
        plan.notes += left_behind(installed, site)
    if not site.slurm.makes_accounts:
        return
    with contextlib.suppress(NoAnswer):
        if rights := asyncio.run(accounts_sync.steps_for_worker(site, Slurm())):
            words = with_commands("Give the worker its rights in Slurm", _commands(rights))
            plan.add(words, lambda: asyncio.run(accounts_sync.admit_worker(site, Slurm(), lambda _: None)))
    words, steps = "Bring Slurm's accounting in line with the site file", None
    with contextlib.suppress(NoAnswer):
        steps = _accounting_steps(site) if is_readable else None
    if steps != []:
        plan.add(with_commands(words, _commands(steps)) if steps else f"{words}.", partial(_apply, site))
    if not site.slurm.has_own_accounts:
        with contextlib.suppress(NoAnswer):
            add_files(plan, site, installed, asyncio.run(configuration(Slurm())))


def _refuse_new_prefix(old: Site, new: Site) -> None:
    async def made() -> set[str]:
        return (await accounts_ownership.made_here(old, Slurm(), await read_accounting(Slurm())))[0]

    if old.slurm.makes_accounts and old.slurm.prefix != new.slurm.prefix and (found := asyncio.run(made())):
        raise Refusal(
            f"With another slurm.prefix, the accounts {some(found)} would stay open, with nobody to keep them.",
            f'Keep slurm.prefix = "{old.slurm.prefix}", or delete those accounts first. Nothing was changed.',
        )


def left_behind(old: Site, new: Site) -> Iterator[str]:
    """Not steps, since a hub on another cluster of the same slurmdbd may have the same worker."""
    worker, parent = account_of("worker"), old.slurm.parent_account
    if new.slurm.has_own_accounts and not old.slurm.has_own_accounts:
        yield f"The worker needs no admin level now. Run `sacctmgr modify user {worker} set adminlevel=none`."
        yield "Take gpudesk's job_submit.lua and its lines in slurm.conf out, and give people your default accounts."
    if parent and parent != new.slurm.parent_account:
        yield f"The worker has left {parent}. Run `sacctmgr delete coordinator account={parent} names={worker}`."
    if old.slurm.makes_accounts and not new.slurm.makes_accounts:
        yield f"Nobody keeps the members and limits of the accounts {old.slurm.prefix}* now. Close or delete them."


def _commands(steps: list[list[str]]) -> list[str]:
    return [f"sacctmgr {' '.join(step)}" for step in steps]


def _accounting_steps(site: Site) -> list[list[str]] | None:
    try:
        facts = facts_of(site)
    except Refusal:
        return None  # The database is not yet migrated.
    return asyncio.run(accounts_sync.plan(site, Slurm(), facts))


def _apply(site: Site) -> None:
    asyncio.run(accounts_sync.apply(site, Slurm(), UnixAccounts(), facts_of(site), lambda _: None))


def add_files(plan: Plan, site: Site, installed: Site | None, settings: Mapping[str, str]) -> None:
    conf = Path(settings.get("SLURM_CONF", ""))
    controller = settings.get("SlurmctldHost[0]", "").partition("(")[0].partition(".")[0]
    is_here = controller == socket.gethostname().partition(".")[0]
    script, wanted = conf.with_name("job_submit.lua"), job_submit_lua(site)
    if is_here and is_as_generated(present := _text_of(script)) and present != wanted:
        plan.add(f"Write {script}, which Slurm then loads by itself.", partial(_rewrite, script, wanted))
    elif not is_here and installed and job_submit_lua(installed) != wanted:
        plan.notes.append(f"Write `gpudesk site job-submit` to {script} on {controller}.")
    plan.notes += [unmet for unmet in unmet_prerequisites(site, settings) if not unmet.endswith(OUT_OF_DATE)]
    if not installed or installed.slurm.has_own_accounts:
        return
    old, new, lines = (
        slurm_conf(installed).splitlines(),
        slurm_conf(site).splitlines(),
        _text_of(conf).splitlines(),
    )
    changes = replaceable_lines(old, new)
    # The new lines are there already if Slurm did not take them on the last run.
    if is_here and changes and all(before in lines or after in lines for before, after in changes.items()):
        text = "".join(f"{changes.get(line, line)}\n" for line in lines)
        plan.add(
            with_commands(f"Write into {conf}, and have Slurm read it", list(changes.values())),
            partial(_reconfigure, conf, text),
        )
        plan.notes.append(f"Copy {conf} to the nodes, unless they share it or fetch it from the controller.")
    elif set(new) - set(old) - set(lines) or (set(old) - set(new)) & set(lines) or (old != new and not lines):
        plan.notes.append(
            "Merge `gpudesk site slurm-conf` into slurm.conf on every machine, and restart Slurm. "
            "`gpudesk site gres-conf` has the lines for GPUs that your gres.conf lacks."
        )


def replaceable_lines(old: list[str], new: list[str]) -> dict[str, str]:
    """Empty unless only the terms of partitions differ. Those concern the controller alone, and end no job."""

    def fixed_part(line: str) -> list[str]:
        is_partition = line.startswith("PartitionName=")
        return [
            word
            for word in line.split()
            if not is_partition or word.startswith(("PartitionName=", "Nodes=", "QOS="))
        ]

    if list(map(fixed_part, old)) != list(map(fixed_part, new)):
        return {}
    return {before: after for before, after in zip(old, new, strict=True) if before != after}


def _text_of(path: Path) -> str:
    with contextlib.suppress(OSError, ValueError):
        return path.read_text()
    return ""


def _rewrite(path: Path, text: str) -> None:
    """The site's file keeps its owner, its mode and any link to it."""
    real, status = path.resolve(), path.stat()
    with replacing(real) as draft:
        draft.write_text(text)
        shutil.copymode(real, draft)
        os.chown(draft, status.st_uid, status.st_gid)


def _reconfigure(conf: Path, text: str) -> None:
    _rewrite(conf, text)
    run("scontrol", "reconfigure")
