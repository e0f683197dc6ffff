"""`gpudesk burst status`, `stop` and `hide-data`. The database is imported late, as it would slow other commands."""

import asyncio
import json
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table

from gpudesk.adapters.slurm.reservations import expand_nodes
from gpudesk.adapters.storage.requests import PUBLISHED
from gpudesk.core.cli_options import SiteOption, site_of
from gpudesk.core.durations import local
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.values import suggest
from gpudesk.features.cloud.covering import cover
from gpudesk.features.cloud.providers import provider_for
from gpudesk.features.cloud.settings import Burst, CloudSite
from gpudesk.features.cloud.training import cli as training
from gpudesk.runtime.published import published

cloud = typer.Typer()
app = typer.Typer(
    help="Cloud nodes, and the policies that choose which waiting jobs go there.", no_args_is_help=True
)
app.add_typer(training.app)
app.add_typer(cloud)
SHOWN_DECISIONS = 20


def _burst_of(site: CloudSite) -> Burst:
    if not site.burst:
        raise Refusal(
            "The site file has no cloud nodes.", "Add a [burst] section, as docs/administer/cloud.md shows."
        )
    return site.burst


@cloud.command()
def status(
    context: typer.Context,
    as_json: Annotated[bool, typer.Option("--json", help="For programs.")] = False,
    site_name: SiteOption = None,
) -> None:
    """Show this month's cloud budget, the instances, and the latest decisions."""
    from gpudesk.core import database
    from gpudesk.features.cloud import store

    site = site_of(context, site_name, CloudSite)
    burst = _burst_of(site)
    with database.failures_as_unavailable(), database.connect(site).begin() as connection:
        budget = store.budget_status(connection, site)
        rentals, decisions = store.open_rentals(connection).values(), store.decisions(connection)
    money = budget._asdict() | {"left": budget.left}
    if as_json:
        instances = [
            {"node": r.node, "started_at": r.started_at, "paid_until": r.paid_until} for r in rentals
        ]
        print(json.dumps(money | {"instances": instances, "decisions": [d._asdict() for d in decisions]}))
        return
    print("This month:", ", ".join(f"{name} {burst.money(amount)}" for name, amount in money.items()))
    print("This is a dry run: no job goes to the cloud.\n" if burst.dry_run else "", end="")
    for rental in rentals:
        print(f"{rental.node} runs, and is paid for until {local(site.zone, rental.paid_until)}.")
    table = Table("When", "Job or node", "Owner", "Decision", "Why", box=None, pad_edge=False)
    for one in reversed(decisions[:SHOWN_DECISIONS]):
        table.add_row(local(site.zone, one.at), one.subject, one.user, one.decision, one.reason)
    Console(markup=False, emoji=False).print(table if table.rows else "Nothing has been decided yet.")


@cloud.command()
def stop(
    context: typer.Context,
    nodes: Annotated[str, typer.Argument(help="As Slurm lists them, like cloud[1-2].")],
) -> None:
    """Stop these nodes' instances now, without the worker. Slurm runs this for nodes that it powers down."""
    from gpudesk.core import database
    from gpudesk.features.cloud import store

    site = site_of(context, None, CloudSite)
    known, names = _burst_of(site).nodes, list(expand_nodes(nodes))
    if unknown := [name for name in names if name not in known]:
        raise Refusal(f'There is no cloud node "{unknown[0]}".', suggest(unknown[0], known))
    provider, engine = provider_for(site), database.connect(site)

    async def stop_one(node: str) -> None:
        await provider.stop(node)
        if rental := (await database.transact(engine, store.open_rentals)).get(node):
            await database.transact(
                engine, store.end_rental, site, rental, "Slurm has powered the node down."
            )

    async def stop_all() -> list[BaseException | None]:
        return await asyncio.gather(*map(stop_one, names), return_exceptions=True)

    if failure := next(filter(None, asyncio.run(stop_all())), None):
        raise failure


@cloud.command()
def hide_data(context: typer.Context, site_name: SiteOption = None) -> None:
    """As root on a cloud node, before slurmd starts: cover the data sets that may not leave the premises."""
    site = site_of(context, site_name, CloudSite, on_nodes=True)
    if not (listing := Path(site.storage.shared, PUBLISHED)).exists():
        raise Refusal(f"There is no {listing}, which lists the data sets.", "Mount the shared folder first.")
    kept = {one.path: one.owner_uid for one in published(site).data_sets if one.on_premises}
    for folder, owner_uid in sorted(kept.items()):
        if covered := cover(Path(folder), owner_uid):
            print(f"{covered} is covered.")
