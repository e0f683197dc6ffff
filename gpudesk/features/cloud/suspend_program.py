"""Slurm's SuspendProgram, which stops idle instances while the worker is down too."""

from pathlib import Path

from gpudesk.adapters import sudo
from gpudesk.core.config_files import HEADER, File, Files
from gpudesk.core.deployment import CLOUD_STOP, account_of
from gpudesk.core.settings.site import BaseSite


def files(site: BaseSite, programs: Path) -> Files:
    if not site.cloud_partitions():
        return {}
    worker = account_of("worker")
    # It calls itself, so that the rule need not match arguments.
    script = (
        f'[ "$(id -un)" = {worker} ] || exec /usr/bin/sudo -n -u {worker} {CLOUD_STOP} "$1"\n'
        f'exec {programs}/gpudesk burst stop -- "$1"\n'
    )
    rule = sudo.rule("slurm", worker, CLOUD_STOP, takes_arguments=True)
    return {
        CLOUD_STOP: File(f"#!/bin/sh\n{HEADER}{script}", 0o755),
        "/etc/sudoers.d/gpudesk-cloud": File(HEADER + rule, 0o440),
    }
