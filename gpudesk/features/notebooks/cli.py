"""`gpudesk status`"""

import asyncio
import json
import logging
from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table

from gpudesk.adapters.slurm.command import Slurm
from gpudesk.adapters.slurm.watcher import watcher_for
from gpudesk.adapters.unix_accounts import me_and_my_groups
from gpudesk.core.cli_options import SiteOption, site_of
from gpudesk.core.quota_text import quota_labels, quota_text
from gpudesk.core.settings.site import BaseSite
from gpudesk.core.status import Status
from gpudesk.policy.status import status_of
from gpudesk.runtime.published import published

app = typer.Typer()


@app.command()
def status(
    context: typer.Context,
    site: SiteOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="As the status API gives it.")] = False,
) -> None:
    """Show your quota and your jobs."""
    found = asyncio.run(_ask_slurm(site_of(context, site, BaseSite, on_nodes=True)))
    if as_json:
        print(json.dumps(found, indent=2))
        return
    quota: Mapping[str, Any] = found["quota"]
    for key, label in quota_labels(found).items():
        print(f"{label}: {quota_text(quota[key])}")
    if not found["jobs"]:
        print("You have no jobs.")
        return
    table = Table(
        "Job", "State", "Place", "Estimated start", "Ends", "Why it waits", box=None, pad_edge=False
    )
    for job in found["jobs"]:
        start = _local(job["estimated_start"]) or ("unknown" if job["reason"] else "")
        table.add_row(
            job["id"],
            job["state"].lower(),
            str(job["position"] or ""),
            start,
            _local(job["ends_at"]),
            job["reason"],
        )
    print()
    Console(markup=False).print(table)
    if found["notice"]:
        print(found["notice"])


async def _ask_slurm(site: BaseSite) -> Status:
    watcher = watcher_for(site, Slurm(), logging.Logger("unheard", logging.ERROR))
    snapshot, limits = await asyncio.gather(watcher.snapshot.recent(0), watcher.limits.recent(0))
    if watcher.snapshot.problem:
        raise watcher.snapshot.problem
    me, groups = me_and_my_groups()
    return status_of(site, me.pw_name, me.pw_uid, groups, snapshot, limits, published(site).records)


def _local(timestamp: str | None) -> str:
    return datetime.fromisoformat(timestamp).astimezone().strftime("%a %H:%M") if timestamp else ""
