"""A report's figures over time, as lines for its page."""

from typing import NamedTuple

from gpudesk.core.job_reports import Report


class Chart(NamedTuple):
    title: str
    summary: str
    top: str
    """What the upper edge stands for."""
    path: str
    """In a box of 100 by 100."""


def charts_of(report: Report) -> list[Chart]:
    def against(peak: float | None, asked: float | None, unit: str) -> str:
        return f"peak {peak or 0:.1f}{f' of {asked:.3g}' if asked else ''}{unit}"

    r, each = report, " on each" * (report.gpus > 1)
    load = f"mean {r.mean_load or 0:.0f}%, any load {r.busy_share or 0:.0%} of the time"
    lines = [
        ("GPU load", "load", 100, "%", load),
        (
            "GPU memory",
            "gpu_memory_gb",
            r.gpu_memory_gb,
            " GB",
            against(r.peak_gpu_memory_gb, r.gpu_memory_gb, f" GB{each}"),
        ),
        ("RAM", "memory_gb", r.memory_gb, " GB", against(r.peak_memory_gb, r.memory_gb, " GB")),
        ("CPUs", "cpus", r.cpus, "", f"mean {r.mean_cpus or 0:.1f}, {against(r.peak_cpus, r.cpus, '')}"),
    ]
    charts = []
    for title, name, asked, unit, summary in lines:
        values = [getattr(point, name) for point in report.points]
        if known := [value for value in values if value is not None]:
            top = max(asked or 0, *known) or 1
            charts.append(Chart(title, summary, f"{top:.3g}{unit}", _steps(report, values, top)))
    return charts


def _steps(report: Report, values: list[float | None], top: float) -> str:
    """A value holds for its whole stretch, and a missing one leaves a gap."""
    steps, left, pen = [], 0.0, "M"
    for point, value in zip(report.points, values, strict=True):
        right = 100 * point.seconds / (report.points[-1].seconds or 1)
        if value is not None:
            steps.append(f"{pen}{left:.1f} {100 - 100 * value / top:.1f}H{right:.1f}")
        left, pen = right, "M" if value is None else "L"
    return "".join(steps)
