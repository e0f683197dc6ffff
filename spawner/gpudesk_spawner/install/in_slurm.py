"""The steps of an installation in Slurm: its accounting, and those parts of its files that gpudesk has made."""

import asyncio
import contextlib
import os
import shutil
import socket
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from gpudesk.adapters.slurm.command import NoAnswer, Slurm
from gpudesk.adapters.slurm.control import configuration
from gpudesk.adapters.unix_accounts import UnixAccounts
from gpudesk.app.cli.policy import facts_of
from gpudesk.app.machines.commands import run
from gpudesk.app.site import Site
from gpudesk.core.errors import Refusal
from gpudesk.core.files import replacing
from gpudesk.policy.job_submit import job_submit_lua
from gpudesk.policy.prerequisites import unmet_prerequisites
from gpudesk.policy.slurm_conf import slurm_conf
from gpudesk.runtime import accounts_sync
from gpudesk_spawner.install.steps import Plan, with_commands

OWN_FILTER = "-- Made by `gpudesk site job-submit`"


def add_steps(plan: Plan, site: Site, installed: Site | None, is_readable: bool) -> None:
    """`is_readable` says that the hub's account in FreeIPA works, without which the steps cannot be listed."""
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
    if is_here and (present := _text_of(script)).startswith(OWN_FILTER) and present != wanted:
        plan.add(f"Write {script}, which Slurm then loads by itself.", partial(_rewrite, script, wanted))
    elif not is_here and installed and job_submit_lua(installed) != wanted:
        plan.notes.append(f"Write `gpudesk site job-submit` to {script} on {controller}.")
    plan.notes += [unmet for unmet in unmet_prerequisites(site, settings) if str(script) not in unmet]
    if not installed or installed.slurm.has_own_accounts:
        return
    old, new, lines = (
        slurm_conf(installed).splitlines(),
        slurm_conf(site).splitlines(),
        _text_of(conf).splitlines(),
    )
    if set(new) - set(old) <= set(lines) and not (set(old) - set(new)) & set(lines) and (lines or old == new):
        return
    changes = replaceable_lines(old, new)
    if is_here and changes and changes.keys() <= set(lines):
        text = "".join(f"{changes.get(line, line)}\n" for line in lines)
        plan.add(
            with_commands(f"Write into {conf}, and have Slurm read it", list(changes.values())),
            partial(_reconfigure, conf, text),
        )
        plan.notes.append(f"Copy {conf} to the nodes, unless they share it or fetch it from the controller.")
    else:
        plan.notes.append(
            "Merge `gpudesk site slurm-conf` and `gres-conf` into Slurm's files on every machine, and restart Slurm."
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
