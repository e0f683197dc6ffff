"""Reads the workloads of one or more clusters, from a CSV file or from the site's own accounting."""

import asyncio
import csv
import math
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from gpudesk.adapters.slurm.command import Slurm
from gpudesk.adapters.slurm.history import PastJob, past_jobs
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.site import BaseSite
from gpudesk.core.settings.values import suggest
from gpudesk.core.wording import with_decimal_point
from gpudesk.features.cloud.training.workload import TracedJob, Workload, earlier_count, gpus_in_use

FEWEST_JOBS, MOST_JOBS = 50, 20_000
LARGEST_FILE_MB = 20
# Each column's lowest and highest value. Only limit_s may be missing.
COLUMNS = {"submit_s": (0, 10**10), "duration_s": (0, 10**9), "gpus": (1, 10**5), "limit_s": (1, 10**9)}
LAYOUT = "A trace is UTF-8 CSV with the columns submit_s, duration_s and gpus, and optionally limit_s, user and vc."
Jobs = Mapping[str, list[TracedJob]]


def read_csv(path: Path) -> Jobs:
    """By cluster: the column vc, or else the file's name."""
    clusters = defaultdict(list)
    try:
        if path.stat().st_size > LARGEST_FILE_MB * 10**6:
            raise Refusal(f"{path} is larger than {LARGEST_FILE_MB} MB.", "Keep only its latest jobs.")
        lines = path.read_text(encoding="utf-8-sig").split("\n")
        above = next((number for number, line in enumerate(lines) if "submit_s" in line.lower()), 0)
        separator = max(",;\t", key=lines[above].count)
        rows = csv.DictReader(lines[above:], restval="", delimiter=separator, skipinitialspace=True)
        rows.fieldnames = [name.strip().lower() for name in rows.fieldnames or ()]
        if missing := sorted(COLUMNS.keys() - {"limit_s", *rows.fieldnames}):
            raise Refusal(f"{path} has no column {', '.join(missing)}.", LAYOUT)
        for row in (row for row in rows if any(row[name].strip() for name in rows.fieldnames)):
            clusters[row.get("vc") or path.stem].append(
                _job(row, f"{path}, line {above + rows.line_num}", separator)
            )
    except OSError as error:
        raise Refusal(f"Cannot read {path}: {error.strerror}.", "Name a CSV file, or `sacct`.") from None
    except (UnicodeDecodeError, csv.Error):
        raise Refusal(f"{path} is not CSV text.", LAYOUT) from None
    if not clusters:
        raise Refusal(f"{path} lists no jobs.", LAYOUT)
    return clusters


def _job(row: Mapping[str, str], place: str, separator: str) -> TracedJob:
    def number(column: str) -> float:
        (lowest, highest), is_count = COLUMNS[column], column == "gpus"
        # Where spreadsheets save with semicolons, a point often sets the thousands off.
        if separator != "," and re.fullmatch(r"[1-9][0-9]{0,2}\.[0-9]{3}", row[column].strip()):
            raise Refusal(
                f"{place}: {column} is {row[column]!r}, which may be thousands.",
                "Write it without a point, or with two decimals.",
            )
        try:
            value = float(str(with_decimal_point(row[column])))
        except ValueError:
            value = math.nan
        if not lowest <= value <= highest or (is_count and value % 1):
            wanted = f"{'a whole' if is_count else 'a'} number from {lowest} to {highest:,}"
            raise Refusal(f"{place}: {column} is {row[column][:40]!r}.", f"Make it {wanted}.")
        return value

    limit = number("limit_s") if row.get("limit_s") else math.inf
    return TracedJob(
        number("submit_s"),
        number("duration_s"),
        int(number("gpus")),
        limit,
        (row.get("user") or "").strip().lower(),
    )


def traced(job: PastJob) -> TracedJob:
    return TracedJob(
        job.eligible, job.seconds, job.gpus, job.minutes * 60 if job.minutes else math.inf, str(job.uid)
    )


def read_accounting(site: BaseSite, days: int) -> tuple[Jobs, dict[str, int]]:
    """The jobs and the GPUs of each of the site's partitions."""
    clusters = defaultdict(list)
    for job in asyncio.run(past_jobs(Slurm(), days)):
        if job.partition in site.partitions:
            clusters[job.partition].append(traced(job))
    if not clusters:
        raise Refusal(
            f"sacct shows no GPU job in the site's partitions in the last {days} days.",
            "Raise --days, or run this as an account that may see everyone's jobs.",
        )
    return clusters, {name: sum(sum(node.gpus.values()) for node in site.nodes_of(name)) for name in clusters}


def chosen(clusters: Jobs, name: str | None) -> list[str]:
    if name is not None and name not in clusters:
        raise Refusal(f"The trace has no cluster {name}.", suggest(name, clusters))
    return sorted(clusters) if name is None else [name]


def workload_of(jobs: list[TracedJob], gpus: int | None) -> Workload:
    """A cluster of unknown size gets what its earlier jobs use on average, and room for the largest job."""
    if len(jobs) < FEWEST_JOBS:
        raise Refusal(f"It has {len(jobs)} jobs, and a study needs {FEWEST_JOBS}.", "Use a longer trace.")
    if len(jobs) > MOST_JOBS:
        raise Refusal(
            f"It has {len(jobs):,} jobs, and the limit is {MOST_JOBS:,}.",
            "Keep only the latest, for sacct with --days.",
        )
    jobs, largest = sorted(jobs, key=lambda job: job.submit), max(job.gpus for job in jobs)
    if gpus is not None and gpus < largest:
        raise Refusal(f"A job needs {largest} GPUs, and the cluster has {gpus}.", "Raise it with --gpus.")
    return Workload(gpus or max(largest, gpus_in_use(jobs[: earlier_count(jobs)])), jobs)
