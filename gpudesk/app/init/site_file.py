"""Puts the first site file together."""

import asyncio
import re
import socket
from pathlib import Path
from typing import NamedTuple
from zoneinfo import available_timezones

from gpudesk.adapters.slurm import private_data
from gpudesk.app.init import freeipa
from gpudesk.app.init.batchspawner_profiles import converted_profiles
from gpudesk.app.init.default_profiles import profiles_for_partitions
from gpudesk.app.init.draft import Draft, new_name
from gpudesk.app.init.groups import add_groups
from gpudesk.app.init.hardware import add_hardware
from gpudesk.app.init.old_hub import OldHub, carry_over_hub, note_unused_settings
from gpudesk.app.init.slurm import read_cluster
from gpudesk.core.errors import Refusal
from gpudesk.policy.slurm_conf import USAGE_RESET_PERIODS

COMMENTS = {
    "id": "Tags this hub's jobs. A second hub on the same cluster needs another.",
    "admin_groups": "FreeIPA groups whose members are the hub's admins, and can enter anyone's notebook.",
    "hub.host": "The name by which the nodes reach this machine.",
    "hub.listen": "Only this machine can reach the hub so far. To open it, put these in the next line's place. "
    "Each user gets a subdomain, so DNS and the certificate must cover *.gpu.example.edu too.\n"
    'listen = "0.0.0.0:443"\npublic_url = "https://gpu.example.edu"\n'
    'certificate = "/etc/gpudesk/public.crt"\nkey = "/etc/gpudesk/public.key"',
    "hub.first_port": "gpudesk takes four ports from this one on.",
    "slurm.accounts": "Slurm's own accounts, QOS and limits hold, and gpudesk changes none of them.",
    "slurm.parent_account": "Courses and GPU hours need an account of Slurm's, below which gpudesk makes its own.",
    "scheduling.period": "As Slurm's PriorityUsageResetPeriod has it. This only words the pages.",
    "storage.shared": 'A folder that all machines share, for images and data sets:\nshared = "/data"',
    "notebook.while_waiting": "What someone may open while they wait for a GPU. Only where "
    "Slurm lets them run both jobs at once, or this one keeps the other waiting:",
    "profiles": "One card each on the launch page. With a GPU, cpus and memory_gb count per GPU.",
}


class Options(NamedTuple):
    """What the administrator has said. It goes before what is found."""

    groups: list[str]
    admin_groups: list[str]
    public_url: str | None
    certificate: Path | None
    key: Path | None
    old_config: Path | None
    parent_account: str | None


def draft_site_file(options: Options) -> Draft:
    old = OldHub(options.old_config) if options.old_config else None
    servers = freeipa.servers()
    cluster = asyncio.run(read_cluster())
    name = cluster.settings["ClusterName"]
    zone = str(Path("/etc/localtime").resolve()).partition("/zoneinfo/")[2]
    draft = Draft(cluster, comments=dict(COMMENTS))
    draft.settings = {
        "format": 1,
        "id": new_name(name),
        "name": f"{name.capitalize()} cluster",
        "admin_groups": [],
        "time_zone": zone if zone in available_timezones() else "UTC",
        "hub": {"host": socket.getfqdn(), "listen": "127.0.0.1:8000"},
        "freeipa": {"server": servers[0], "replicas": servers[1:] or None},
        "slurm": {"accounts": "existing", "parent_account": None},
        "storage": {"homes": "/home", "shared": None},
    }
    _add_accounting(draft)
    if options.parent_account is not None:
        _add_parent_account(draft, options.parent_account.lower())
    add_hardware(draft)
    old_groups = carry_over_hub(draft, old) if old else []
    profiles = (old and converted_profiles(draft, old)) or profiles_for_partitions(draft)
    if not profiles:
        raise Refusal(" ".join(["No partition is open to notebooks.", *draft.to_check]), "Open one in Slurm.")
    draft.settings["profiles"] = profiles
    if without_gpu := next((name for name, profile in profiles.items() if not profile["gpu"]), None):
        draft.settings["notebook"] = {"while_waiting": None}
        draft.comments["notebook.while_waiting"] += f'\nwhile_waiting = "{without_gpu}"'
    draft.settings["admin_groups"] = options.admin_groups or draft.settings["admin_groups"]
    add_groups(draft, freeipa.Directory(), list(dict.fromkeys([*options.groups, *old_groups])))
    if old:
        note_unused_settings(draft, old)
    _add_address(draft, options)
    return draft


def _add_address(draft: Draft, options: Options) -> None:
    hub = draft.settings["hub"]
    hub |= {"public_url": options.public_url.rstrip("/")} if options.public_url else {}
    files = {"certificate": options.certificate, "key": options.key}
    hub |= {key: str(path.absolute()) for key, path in files.items() if path}
    if options.certificate:
        url = re.fullmatch(r"https://[^:]+(?::([0-9]+))?", hub.get("public_url", ""))
        if not url:
            raise Refusal("A certificate is for an HTTPS address.", "Add --public-url https://HOST.")
        hub["listen"] = f"0.0.0.0:{url[1] or 443}"
    taken = {int(hub["listen"].rpartition(":")[2]), hub.get("batchspawner_port")}
    hub["first_port"] = next(port for port in (8081, 8091, 8101) if taken.isdisjoint(range(port, port + 4)))
    if "certificate" in hub:
        del draft.comments["hub.listen"]
    else:
        draft.to_check.append("The hub listens on this machine only. [hub] says how to open it to others.")
    if hub.get("public_url", "").startswith("https:") and "subdomains" not in hub:
        host = hub["public_url"].removeprefix("https://").partition(":")[0]
        draft.to_check.append(f"Each user gets a subdomain. DNS and the certificate have to cover *.{host}.")


def _add_parent_account(draft: Draft, name: str) -> None:
    accounts = draft.cluster.accounting.parents
    if accounts and name not in accounts:
        cluster = draft.cluster.settings["ClusterName"]
        raise Refusal(
            f'The cluster {cluster} has no account "{name}".',
            f"Name another, or make it with `sacctmgr add account NAME cluster={cluster}`.",
        )
    draft.settings["slurm"]["parent_account"] = name


def _add_accounting(draft: Draft) -> None:
    settings = draft.cluster.settings
    reset = settings.get("PriorityUsageResetPeriod")
    if period := next((period for period, word in USAGE_RESET_PERIODS.items() if word == reset), None):
        draft.settings["scheduling"] = {"period": period}
    if not draft.cluster.accounting.enforces_limits:
        draft.to_check.append(
            'Slurm\'s AccountingStorageEnforce lacks "limits", so one person can take every GPU. Only the '
            "partitions' limits and the groups' max_hours hold."
        )
    if hidden := private_data.KINDS & set(settings.get("PrivateData", "").split(",")):
        draft.to_check.append(
            f"Slurm's PrivateData hides {', '.join(sorted(hidden))}. To show limits, free GPUs and the queue, "
            "gpudesk-hub and gpudesk-portal need Slurm's operator level."
        )
