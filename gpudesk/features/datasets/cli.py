"""`gpudesk data`"""

import typer
from rich.console import Console
from rich.table import Table

from gpudesk.adapters.unix_accounts import me_and_my_groups
from gpudesk.core.cli_options import SiteOption, site_of
from gpudesk.core.settings.site import BaseSite
from gpudesk.runtime.published import published

app = typer.Typer(help="Data sets.", no_args_is_help=True)


@app.command("list")
def list_data_sets(context: typer.Context, site_name: SiteOption = None) -> None:
    """Show the data sets that you may read. Administrators see all."""
    site, (me, groups) = site_of(context, site_name, BaseSite, on_nodes=True), me_and_my_groups()
    table = Table("Name", "Kind", "Description", box=None, pad_edge=False)
    for one in published(site).data_sets:
        if me.pw_uid == 0 or site.is_admin(groups) or one.is_open_to(me.pw_name, groups):
            table.add_row(one.name, one.kind, f"Not ready: {one.problem}" if one.problem else one.description)
    Console(markup=False).print(table if table.rows else "No data set is open to you.")
