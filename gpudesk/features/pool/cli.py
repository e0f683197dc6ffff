"""`gpudesk pool`"""

import json
import sys
import time
from typing import Annotated, Any

import typer

from gpudesk.core.cli_options import SiteOption, print_table, site_of
from gpudesk.features.pool.settings import PoolSite, pool_of
from gpudesk.runtime.worker_client import ask_or_exit

app = typer.Typer(
    help="Borrow GPUs for a server of your own, where the site has a pool.", no_args_is_help=True
)
WAIT_SECONDS = 60


@app.command("list")
def list_pool(
    context: typer.Context,
    site: SiteOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Each GPU's id and host.")] = False,
) -> None:
    """Show where each GPU is, and your loans."""
    found = _ask(site_of(context, site, PoolSite), "show-pool")
    if as_json:
        print(json.dumps([{"id": gpu["id"], "host": gpu["host"]} for gpu in found["gpus"]], indent=2))
    else:
        gpus = [(gpu["id"], gpu["model"], gpu["host"] or "-", gpu["state"]) for gpu in found["gpus"]]
        print_table(["GPU", "Model", "Host", "State"], gpus)
        columns = ["id", "user", "server", "gpus", "length", "state", "detail"]
        if loans := [tuple(loan[column] for column in columns) for loan in found["loans"]]:
            print()
            print_table(["Loan", "Who", "Server", "GPUs", "For", "State", ""], loans)
    if found["trouble"]:
        sys.exit(f"The pool is held up, so this may be out of date. {found['trouble']}")


@app.command()
def borrow(
    context: typer.Context,
    hours: Annotated[float, typer.Option(help="Counted from when the GPUs are attached.")],
    gpus: Annotated[int, typer.Option(help="How many. They come all at once.")] = 1,
    server: Annotated[str, typer.Option(help="Default: your only one.")] = "",
    model: Annotated[str, typer.Option(help="Default: any.")] = "",
    reason: Annotated[str, typer.Option(help="For the approver, if the loan needs one.")] = "",
    site: SiteOption = None,
) -> None:
    """Have GPUs attached to your server. If too few are free, the loan waits in line."""
    loaded = site_of(context, site, PoolSite)
    _follow(loaded, _ask(loaded, "borrow", server=server, gpus=gpus, hours=hours, model=model, reason=reason))


@app.command("return")
def give_back(
    context: typer.Context,
    loan: Annotated[int | None, typer.Argument(help="Its number. Default: your only one.")] = None,
    site: SiteOption = None,
) -> None:
    """Have a loan's GPUs detached now, or withdraw a loan that has not started."""
    loaded = site_of(context, site, PoolSite)
    _follow(loaded, _ask(loaded, "return-loan", loan=loan))


def _ask(site: PoolSite, action: str, **fields: object) -> Any:
    pool_of(site)  # Says that the site has no pool, also where no worker runs.
    return ask_or_exit(site, action, fields).result


def _follow(site: PoolSite, number: int) -> None:
    """Until the fabric has done its part, or the loan waits for something else."""
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        found = _ask(site, "show-pool")
        loan = next(loan for loan in found["loans"] if loan["id"] == number)
        if not loan["is_moving"] or found["trouble"] or time.monotonic() > deadline:
            break
        time.sleep(0.3)
    print(f"Loan {number} for {loan['server']}: {loan['state']}. {loan['detail']}")
    if loan["is_moving"]:
        sys.exit(
            f"{found['trouble'] or 'The fabric is slow.'} The request is kept, and gpudesk keeps trying."
        )
