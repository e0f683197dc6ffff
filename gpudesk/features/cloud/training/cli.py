"""`gpudesk burst train` and `evaluate`"""

import json
import math
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console
from rich.table import Table

from gpudesk.core.cli_options import SiteOption, site_of
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.site import BaseSite
from gpudesk.features.cloud.training import traces
from gpudesk.features.cloud.training.simulator import Cloud

if TYPE_CHECKING:
    from gpudesk.features.cloud.training.study import Comparison

app = typer.Typer()
BUDGET = 200
DAYS = 90
CLOUD = Cloud()
PICTURES = (".png", ".svg", ".pdf")


class Kind(StrEnum):
    best = "best"
    short = "short"
    coin = "coin"
    pcn = "pcn"
    dqn = "dqn"
    threshold = "threshold"


def _not_nan(value: float) -> float:
    if math.isnan(value):
        raise typer.BadParameter("It must be a number.")
    return value


Trace = Annotated[str, typer.Argument(help="A CSV file, or `sacct` for the site's own history.")]
Cluster = Annotated[str | None, typer.Option(help="One vc of the file, or one partition.")]
Gpus = Annotated[
    int | None,
    typer.Option(
        min=1, max=10**6, help="The cluster's GPUs. Default: the site file's, or a file's mean use."
    ),
]
Days = Annotated[int, typer.Option(min=1, max=3650, help="How far back sacct looks.")]
Price = Annotated[float, typer.Option(min=0.001, max=10**6, callback=_not_nan, help="Of one cloud GPU hour.")]
Boot = Annotated[int, typer.Option(min=0, max=86_400, help="From the decision until the job starts.")]
Idle = Annotated[int, typer.Option(min=0, max=86_400, help="How long a node is paid for after its job.")]
Budget = Annotated[int, typer.Option(min=100, max=5000, help="Simulations for each method.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same result.")]


@app.command()
def train(
    context: typer.Context,
    trace: Trace = "sacct",
    output: Annotated[Path, typer.Option(help="The policy's file.")] = Path("burst-policy.json"),
    policy: Annotated[Kind, typer.Option(help="What to train. `best` wins on held-out jobs.")] = Kind.best,
    cluster: Cluster = None,
    gpus: Gpus = None,
    days: Days = DAYS,
    price: Price = CLOUD.price_per_gpu_hour,
    boot_seconds: Boot = int(CLOUD.boot_seconds),
    idle_seconds: Idle = int(CLOUD.idle_seconds),
    budget: Budget = BUDGET,
    seed: Seed = 0,
    site: SiteOption = None,
) -> None:
    """Train a policy on one cluster's whole trace, save it, and list the trade-offs that it offers."""
    _check_before_training(output)
    from gpudesk.features.cloud.training import study

    clusters, sizes = _read_trace(context, trace, site, days)
    name, *others = traces.chosen(clusters, cluster)
    if others:
        raise Refusal(f"The trace has the clusters {', '.join([name, *others])}.", "Pick one with --cluster.")
    history = traces.workload_of(clusters[name], gpus or sizes.get(name))
    cloud = Cloud(price, boot_seconds, idle_seconds)
    kind, verdict = str(policy), ""
    if policy == Kind.best:
        kind, verdict = study.best_live(
            history, cloud, budget, seed, _progress(name, budget * len(study.LEARNERS))
        )
    trained = study.train(kind, history, cloud, budget, seed, _progress(name, budget))
    with _writing(output):
        trained.save(output)
    print(f"On the {len(history.jobs):,} jobs of {name} that it was trained on, with {history.gpus} GPUs:")
    table = Table("Point", "Cloud cost", "Mean wait in hours", box=None, pad_edge=False)
    for number, point in enumerate(trained.front):
        table.add_row(str(number), f"{point.cost:,.2f}", f"{point.wait_seconds / 3600:,.2f}")
    Console().print(table)
    print(
        *filter(None, [verdict]),
        f"Saved {output}. Name it as `policy` under [burst], and pick a point on the portal's Cloud page.",
    )


@app.command()
def evaluate(
    context: typer.Context,
    trace: Trace,
    as_json: Annotated[bool, typer.Option("--json", help="Print the hypervolumes and the fronts.")] = False,
    plot: Annotated[bool, typer.Option("--plot", help="Draw the fronts.")] = False,
    plot_file: Annotated[Path, typer.Option(help="Where --plot draws.")] = Path("burst-fronts.png"),
    cluster: Cluster = None,
    gpus: Gpus = None,
    days: Days = DAYS,
    price: Price = CLOUD.price_per_gpu_hour,
    boot_seconds: Boot = int(CLOUD.boot_seconds),
    idle_seconds: Idle = int(CLOUD.idle_seconds),
    budget: Budget = BUDGET,
    seed: Seed = 0,
    site: SiteOption = None,
) -> None:
    """Train every policy on the earlier 70% of each cluster's jobs, and compare them on the rest."""
    if plot_file.suffix.lower() not in PICTURES:
        raise Refusal(f"Cannot draw {plot_file}.", f"End its name in one of {', '.join(PICTURES)}.")
    _check_before_training(*[plot_file] if plot else [])
    from gpudesk.features.cloud.training import study

    clusters, sizes = _read_trace(context, trace, site, days)
    cloud, comparisons, skipped = Cloud(price, boot_seconds, idle_seconds), {}, {}
    for name in traces.chosen(clusters, cluster):
        try:
            workload = traces.workload_of(clusters[name], gpus or sizes.get(name))
            advance = _progress(name, budget * len(study.METHODS))
            comparisons[name] = study.compare(workload, cloud, budget, seed, advance)
        except Refusal as refusal:
            skipped[name] = str(refusal)
            print(f"Left out {name}. {refusal}", file=sys.stderr)
    if not comparisons:
        raise Refusal("No cluster is left to compare policies on.", "See the reasons above.")
    means = {m: fmean(each.hypervolumes[m] for each in comparisons.values()) for m in study.METHODS}
    if as_json:
        details = {name: _details(comparison) for name, comparison in comparisons.items()}
        print(json.dumps({"hypervolume": means, "clusters": details, "skipped": skipped}))
    else:
        _print_hypervolumes(comparisons, means)
    if plot:
        from gpudesk.features.cloud.training.plot import draw

        with _writing(plot_file):
            draw(comparisons, plot_file)
        print(f"Drew {plot_file}.", file=sys.stderr)


def _check_before_training(*outputs: Path) -> None:
    """Refuses now what would otherwise fail after the training."""
    if missing := [name for name in ("numpy", "pymoo", "matplotlib") if not find_spec(name)]:
        raise Refusal(
            f"This needs {', '.join(missing)}.", "Install gpudesk with its extra: `gpudesk[burst]`."
        )
    for path in outputs:
        if not os.access(path.parent, os.W_OK | os.X_OK) or path.is_dir():
            raise Refusal(f"Cannot write {path}.", "Name a file in a folder that you may write to.")


def _read_trace(
    context: typer.Context, trace: str, site: str | None, days: int
) -> tuple[traces.Jobs, Mapping[str, int]]:
    if trace == "sacct":
        return traces.read_accounting(site_of(context, site, BaseSite), days)
    return traces.read_csv(Path(trace)), {}


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refusal(f"Cannot write {path}: {error.strerror}.", "Name another file.") from None


def _progress(name: str, total: int) -> Callable[[int], None]:
    """Plain lines, so that a batch job's log shows them too."""
    done = 0

    def advance(simulations: int) -> None:
        nonlocal done
        before, done = done, done + simulations
        if 5 * done // total > 5 * before // total:
            print(f"{name}: {done} of {total} simulations", file=sys.stderr)

    return advance


def _details(comparison: "Comparison") -> dict[str, Any]:
    def named(point: tuple[float, float]) -> dict[str, float]:
        return {"cost": point[0], "wait_seconds": point[1]}

    fronts = {**comparison.fronts, "never": [comparison.never], "always": [comparison.always]}
    return {
        "gpus": comparison.gpus,
        "reference": named(comparison.reference),
        "hypervolume": comparison.hypervolumes,
        "fronts": {method: [named(point) for point in front] for method, front in fronts.items()},
    }


def _print_hypervolumes(comparisons: Mapping[str, "Comparison"], means: Mapping[str, float]) -> None:
    table = Table("Cluster", "GPUs", *means, box=None, pad_edge=False)
    for name, comparison in comparisons.items():
        table.add_row(name, str(comparison.gpus), *(f"{comparison.hypervolumes[m]:.3f}" for m in means))
    table.add_row("Mean", "", *(f"{mean:.3f}" for mean in means.values()))
    Console(markup=False).print(table)
    print(
        "Hypervolume on the later jobs, from 0 to 1: higher is better. nsga2 has hindsight and cannot run live."
    )
