"""The usage report: the same figures for the page, the table, CSV and JSON."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import date
from typing import Any, NamedTuple

from gpudesk.core.durations import in_words
from gpudesk.core.names import SlurmNames
from gpudesk.core.periods import Period
from gpudesk.core.spreadsheet import as_csv
from gpudesk.features.usage.tally import Tally, TallyKey

FORGOTTEN = "(no longer recorded)"
UNNAMED_GPU = "(no model named)"
NO_KIND = "(not recorded)"
SLURM = "slurm"
KINDS = ("user", "group", "course", "project", "gpu", "kind")
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
FIGURES = [
    *("gpu_hours", "capacity_used", "jobs", "wait_median_seconds", "wait_p95_seconds"),
    *("measured_gpu_hours", "busy_gpu_hours", "won_back_gpu_hours"),
]


class Scope(NamedTuple):
    user: str | None = None
    course: str | None = None
    group: str | None = None
    names: SlurmNames = SlurmNames()

    @property
    def account(self) -> str | None:
        return (
            self.names.account_of(self.group)
            if self.group
            else self.course and self.names.course_account(self.course)
        )


EVERYONE = Scope()


class Report:
    """Takes tallies one by one, so its memory follows the number of people and not of jobs."""

    def __init__(self, period: Period, scope: Scope) -> None:
        self.period, self.scope = period, scope
        self._keys, self._times = defaultdict[TallyKey, Tally](Tally), defaultdict[str, Tally](Tally)
        self._capacity_of_gpus, self._capacity_of_times = (defaultdict[str, float](float) for _ in range(2))
        self._sources = defaultdict[str, Tally](Tally)
        self._days_with_gpus: set[date] = set()

    def add(self, day: date, key: TallyKey, tally: Tally, source: str = SLURM) -> None:
        self._sources[source].add(tally, with_hours=False)
        self._keys[key].add(tally, with_hours=False)
        self._times[self._time(day)].add(tally)

    def add_capacity(self, day: date, by_gpu: Mapping[str, float]) -> None:
        if any(by_gpu.values()):
            self._days_with_gpus.add(day)
        for gpu, seconds in by_gpu.items():
            self._capacity_of_gpus[gpu or UNNAMED_GPU] += seconds
            self._capacity_of_times[self._time(day)] += seconds

    def figures(self) -> dict[str, Any]:
        period, capacity = self.period, sum(self._capacity_of_gpus.values())
        total = Tally()
        for tally in self._times.values():
            total.add(tally)
        parts = {kind: defaultdict[str, Tally](Tally) for kind in KINDS}
        parts["source"] = self._sources if self._sources.keys() - {SLURM} else defaultdict(Tally)
        parts["gpu"].update((gpu, Tally()) for gpu in self._capacity_of_gpus)
        for key, tally in self._keys.items():
            for kind, name in _names_of(self.scope.names, key).items():
                parts[kind][name].add(tally)
        by: dict[str, list[dict[str, Any]]] = {}
        for kind, tallies in parts.items():
            capacities = self._capacity_of_gpus if kind == "gpu" else dict.fromkeys(tallies, capacity)
            rows = ({"name": name, **_figures(tally, capacities[name])} for name, tally in tallies.items())
            by[kind] = sorted(rows, key=lambda row: (-row["gpu_hours"], row["name"]))
        days = period.days() if period.is_by_day else (month.first for month in period.months())
        by["time"] = [
            {"name": time, **_figures(self._times[time], self._capacity_of_times[time])}
            for time in map(self._time, days)
        ]
        return {
            "from": str(period.first),
            "to": str(period.last),
            **self.scope._asdict(),
            "capacity_gpu_hours": _hours(capacity),
            "capacity_days": len(self._days_with_gpus),
            **_figures(total, capacity),
            "by": by,
            "week_by_hour": [
                [_hours(total.hours[day * 24 + hour]) for hour in range(24)] for day in range(7)
            ],
        }

    def _time(self, day: date) -> str:
        return str(day) if self.period.is_by_day else str(day)[:7]


def usage_csv(figures: Mapping[str, Any]) -> str:
    rows = [("total", {**figures, "name": f"{figures['from']} to {figures['to']}"})]
    rows += [(kind, row) for kind, listed in figures["by"].items() for row in listed]
    rows += [
        ("hour of the week", {"name": f"{day} {hour:02}:00", "gpu_hours": hours})
        for day, by_hour in zip(WEEKDAYS, figures["week_by_hour"], strict=True)
        for hour, hours in enumerate(by_hour)
    ]
    return as_csv(
        [["by", "name", *FIGURES], *([kind, row["name"], *map(row.get, FIGURES)] for kind, row in rows)]
    )


def hours_outside_slurm(figures: Mapping[str, Any]) -> float:
    return float(sum(row["gpu_hours"] for row in figures["by"]["source"] if row["name"] != SLURM))


def hours_in_words(hours: float) -> str:
    return f"{hours:,.{0 if hours >= 100 or not hours else 1 if hours >= 1 else 2}f}"


def wait_in_words(seconds: int | None) -> str:
    if seconds is None:
        return "-"
    return f"{seconds} s" if seconds < 100 else in_words(seconds)


def _names_of(names: SlurmNames, key: TallyKey) -> dict[str, str]:
    """Courses and projects are a group each, so that the groups add up to the total."""
    found = {"user": key.user or FORGOTTEN, "gpu": key.gpu or UNNAMED_GPU, "kind": key.kind or NO_KIND}
    parent, _, name = key.account.rpartition(".")
    if kind := {names.courses: "course", names.projects: "project"}.get(parent):
        return found | {"group": f"({kind}s)", kind: name}
    if key.account.startswith(names.exceptions):
        return found | {"group": "(exceptions)"}
    return found | {"group": key.account.removeprefix(names.account_of("")) or "(no account)"}


def _figures(tally: Tally, capacity: float) -> dict[str, Any]:
    """The capacity is Slurm's, so only what ran there is a share of it."""
    in_slurm = round(tally.held - tally.outside, 3)
    has_share = capacity and (in_slurm or not tally.outside)
    values = [
        *(_hours(tally.held), round(in_slurm / capacity, 4) if has_share else None),
        *(tally.runs, tally.wait_at(0.5), tally.wait_at(0.95)),
        *(_hours(tally.measured), _hours(tally.busy), _hours(tally.won_back)),
    ]
    return dict(zip(FIGURES, values, strict=True))


def _hours(seconds: float) -> float:
    return round(seconds / 3600, 4)
