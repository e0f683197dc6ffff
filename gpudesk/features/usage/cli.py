"""`gpudesk usage` and `gpudesk cost`. SQLAlchemy is imported late, as it would slow other commands down."""

import asyncio
import contextlib
import grp
import json
import os
import pwd
import sys
import time
from collections.abc import Iterable
from enum import StrEnum
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Column, Table

from gpudesk.adapters.slurm.command import Slurm
from gpudesk.core.cli_options import SiteOption, site_of
from gpudesk.core.errors import NotAllowed, Refusal, Unavailable
from gpudesk.core.periods import DAY, Period, day_of, read_period
from gpudesk.core.settings.site import BaseSite
from gpudesk.features.usage import costs
from gpudesk.features.usage.report import (
    EVERYONE,
    WEEKDAYS,
    Scope,
    hours_in_words,
    hours_outside_slurm,
    usage_csv,
    wait_in_words,
)
from gpudesk.features.usage.settings import UsageSite
from gpudesk.runtime.worker_client import ask_worker

app = typer.Typer()
WAIT_SECONDS = 30
REREAD_SECONDS = 3600
AsJson = Annotated[bool, typer.Option("--json", help="Every figure, as JSON.")]
AsCsv = Annotated[bool, typer.Option("--csv", help="As CSV.")]


class By(StrEnum):
    user = "user"
    group = "group"
    course = "course"
    project = "project"
    gpu = "gpu"
    kind = "kind"
    source = "source"
    time = "time"
    hour = "hour"


@app.command()
def usage(
    context: typer.Context,
    site: SiteOption = None,
    first: Annotated[
        str | None, typer.Option("--from", metavar="YYYY-MM-DD", help="Default: 30 days.")
    ] = None,
    last: Annotated[
        str | None, typer.Option("--to", metavar="YYYY-MM-DD", help="Included. Default: today.")
    ] = None,
    by: Annotated[By, typer.Option(help="The table's rows. CSV and JSON have all of them.")] = By.user,
    user: Annotated[str | None, typer.Option(help="Only this person's jobs.")] = None,
    course: Annotated[str | None, typer.Option(help="Only this course's jobs.")] = None,
    reread: Annotated[
        bool,
        typer.Option(
            "--reread", help="Replace the records since --from with what Slurm has now. Needs root."
        ),
    ] = False,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Show GPU hours and waiting times: everyone's for root and admins, else your own."""
    _one_format(as_json, as_csv)
    loaded = site_of(context, site, BaseSite)
    period = read_period(first, last, day_of(time.time(), loaded.zone))
    if reread:
        if os.geteuid() or not first:
            raise Refusal("--reread needs root, and a first day.", "Run it as root, with --from.")
        asyncio.run(_reread(loaded, period))
    if not _sees_everyone(loaded):
        me = pwd.getpwuid(os.geteuid()).pw_name
        if user not in (None, me):
            raise NotAllowed("You may see only your own use here.", "Your courses are on the Usage page.")
        user = me
    figures = asyncio.run(_report(loaded, period, Scope(user and user.lower(), course and course.lower())))
    if as_json:
        print(json.dumps(figures, indent=2))
    elif as_csv:
        sys.stdout.write(usage_csv(figures))
    else:
        _print_usage(figures, by)
    if figures["notice"]:
        sys.exit(figures["notice"])


@app.command()
def cost(
    context: typer.Context,
    site: SiteOption = None,
    use: Annotated[
        float | None, typer.Option("--usage", help="From 0 to 1. Default: as measured in the last 365 days.")
    ] = None,
    months: Annotated[int, typer.Option(help="How many to list.")] = costs.DEFAULT_MONTHS,
    by_formula: Annotated[bool, typer.Option("--power-formula", help="In place of the fixed sum.")] = False,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Compare owning the GPUs with renting them. With --usage it needs no cluster."""
    _one_format(as_json, as_csv)
    loaded = site_of(context, site, UsageSite)
    prices = costs.costs_of(loaded)
    share, days = _measured_use(loaded) if use is None else (use, None)
    figures = costs.compare(prices, share, months, by_formula, days)
    if figures["caveat"]:
        print(figures["caveat"], file=sys.stderr)
    if as_json:
        print(json.dumps(figures, indent=2))
        return
    if as_csv:
        sys.stdout.write(costs.costs_csv(prices, figures))
        return
    print(
        f"{prices.gpus} GPUs at {figures['usage']:.1%} use{' (measured)' if use is None else ''}: "
        f"{figures['gpu_hours_per_month']:,.0f} GPU hours a month.\n"
        f"In {prices.currency}, at the site's prices of {prices.prices_as_of}. "
        f"Electricity: {figures['electricity_per_month']:,.0f} a month ({figures['electricity']}).\n"
    )
    cases = figures["band"] if figures["is_too_early"] else [figures, *figures["band"]]
    _print_table(
        ["Owning wins from month", *(f"at {case['usage']:.0%}" for case in cases)],
        (
            [f"against {offer.name}", *(case["break_even_month"][name] or "never" for case in cases)]
            for name, offer in prices.cloud.items()
        ),
    )
    print()
    _print_table(
        ["Month", "Own hardware", *(offer.name for offer in prices.cloud.values())],
        ([month, *(f"{total:,.0f}" for total in totals)] for month, *totals in costs.totals(figures)),
    )


def _one_format(as_json: bool, as_csv: bool) -> None:
    if as_json and as_csv:
        raise Refusal("--json and --csv do not go together.", "Leave one out.")


def _sees_everyone(site: BaseSite) -> bool:
    own = set()
    for gid in os.getgroups():
        with contextlib.suppress(KeyError):
            own.add(grp.getgrgid(gid).gr_name)
    return os.geteuid() == 0 or site.is_admin(own)


def _measured_use(site: BaseSite) -> tuple[float, int]:
    """And on how many days it was measured."""
    instead = "Give the use yourself, like --usage 0.32."
    if not _sees_everyone(site):
        raise NotAllowed("The measured use is for admins.", instead)
    today = day_of(time.time(), site.zone)
    try:
        figures = asyncio.run(_report(site, Period(today - (costs.MEASURED_DAYS - 1) * DAY, today), EVERYONE))
    except Unavailable as problem:
        raise Unavailable(f"The use cannot be measured here. {problem.cause}", instead) from None
    if (use := costs.measured_use(figures)) is None:
        raise Refusal(figures["notice"] or "No GPU job has run yet, so there is no measured use.", instead)
    if figures["notice"]:
        print(figures["notice"], file=sys.stderr)
    return use, figures["capacity_days"]


async def _report(site: BaseSite, period: Period, scope: Scope) -> dict[str, Any]:
    """Only root can read gpudesk's database. Others ask Slurm, with their own rights."""
    from gpudesk.core import database
    from gpudesk.features.usage import live_report, stored_report

    if os.geteuid():
        return await live_report.live_report(site, Slurm(), period, scope)
    engine = database.connect(site)
    await stored_report.bring_up_to_date(site, engine, "", 0, WAIT_SECONDS)
    return await database.transact(engine, stored_report.stored_report, site, period, scope)


async def _reread(site: BaseSite, period: Period) -> None:
    from gpudesk.core import database
    from gpudesk.features.usage import stored_report

    engine = database.connect(site)
    answer = await ask_worker(site, "reread-usage", {"day": str(period.first)})
    if answer.status != 200:
        sys.exit(answer.message)
    print(answer.message, file=sys.stderr)
    await stored_report.bring_up_to_date(site, engine, "", 0, REREAD_SECONDS)


def _print_usage(figures: dict[str, Any], by: By) -> None:
    whose = "".join(f", {kind} {figures[kind]}" for kind in ("user", "course") if figures[kind])
    print(f"{figures['from']} to {figures['to']}{whose}")
    if not (figures["gpu_hours"] or figures["jobs"]):
        print("No GPU job is on record for this period.")
        return
    held, capacity, won_back, busy, measured = (
        hours_in_words(figures[f"{kind}gpu_hours"])
        for kind in ("", "capacity_", "won_back_", "busy_", "measured_")
    )
    outside = hours_outside_slurm(figures)
    share = (
        f", {hours_in_words(outside)} of them outside Slurm. Slurm had" if outside else " of the cluster's"
    )
    print(f"{held} GPU hours{share} {capacity}. Won back from idle notebooks: {won_back}.")
    if figures["measured_gpu_hours"]:
        print(f"Busy: {busy} of the {measured} hours that notebooks held and measured.")
    print()
    if by == By.hour:
        by_hour = enumerate(zip(*figures["week_by_hour"], strict=True))
        _print_table(
            ["Hour", *WEEKDAYS], ([f"{hour:02}:00", *map(hours_in_words, row)] for hour, row in by_hour)
        )
        return
    labels = ["GPU hours", "Capacity", "Jobs", "Median wait", "p95 wait", "Busy"]
    rows = [*figures["by"][by], {**figures, "name": "(total)"}]
    _print_table(["GPU" if by == By.gpu else by.title(), *labels], map(_cells, rows))


def _cells(row: dict[str, Any]) -> list[Any]:
    return [
        row["name"],
        hours_in_words(row["gpu_hours"]),
        "-" if row["capacity_used"] is None else f"{row['capacity_used']:.1%}",
        row["jobs"],
        *(wait_in_words(row[f"wait_{which}_seconds"]) for which in ("median", "p95")),
        f"{row['busy_gpu_hours'] / row['measured_gpu_hours']:.0%}" if row["measured_gpu_hours"] else "-",
    ]


def _print_table(labels: list[str], rows: Iterable[list[Any]]) -> None:
    numbers = (Column(label, justify="right", overflow="fold") for label in labels[1:])
    table = Table(Column(labels[0], overflow="fold"), *numbers, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(str, row))
    Console(markup=False, emoji=False, highlight=False).print(table)
