"""Slurm's SuspendProgram, which stops idle instances while the worker is down too."""

from pathlib import Path

from gpudesk.core.config_files import HEADER, File, Files
from gpudesk.core.deployment import CLOUD_STOP, account_of
from gpudesk.core.settings.site import BaseSite


def files(site: BaseSite, programs: Path) -> Files:
    if not site.cloud_partitions():
        return {}
    stop, worker = f"{programs}/gpudesk burst stop", account_of("worker")
    rule = f"Defaults>{worker} !use_pty, !pam_session, !pam_acct_mgmt\nslurm ALL=({worker}) NOPASSWD: {stop} -- *\n"
    return {
        CLOUD_STOP: File(f'#!/bin/sh\n{HEADER}exec /usr/bin/sudo -n -u {worker} {stop} -- "$1"\n', 0o755),
        "/etc/sudoers.d/gpudesk-cloud": File(HEADER + rule, 0o440),
    }
