"""The one thing that a job's owner could do better next time, where its figures support one."""

from gpudesk.core.job_reports import Report

# Before this, a job is mostly its imports.
SHORTEST_SECONDS = 30
FULL = 0.95
# What is left for a peak that fell between two samples.
FITS = 0.8
STARVED_LOAD, CPUS_BUSY = 50, 0.85
MUCH_RAM_GB = 32
PARTS = {2: "Half a GPU", 3: "A third of a GPU", 4: "A quarter GPU"}


def advice_on(report: Report) -> str:
    ram = (report.peak_memory_gb or 0) / report.memory_gb if report.memory_gb else None
    if report.memory_kills or report.ending == "out of memory":
        return "It ran out of RAM: ask for more, or load less at a time."
    if report.seconds < SHORTEST_SECONDS:
        return ""
    if ram and ram >= FULL:
        return "Its RAM was nearly full: ask for more."
    if report.ending.startswith("failed"):
        return ""  # It may not have come to its real work.
    if report.gpus and report.gpus_used == 0:
        return "It never used its GPU: a card without one would have done, and costs no GPU hours."
    if report.gpus_used and report.gpus_used < report.gpus:
        return f"It used {report.gpus_used} of its {report.gpus} GPUs: ask for {report.gpus_used}."
    is_starved = report.mean_load and report.mean_load < STARVED_LOAD
    if is_starved and report.cpus and (report.mean_cpus or 0) >= CPUS_BUSY * report.cpus:
        return "The GPU waited for data: ask for more CPUs, and give the data loader as many workers."
    if report.share and _fits_the_share(report):
        # It is the same model, and the job's own GPU was free when it started.
        part = PARTS.get(report.share.per_gpu, f"1/{report.share.per_gpu} of a GPU")
        return f'{part} would have done, and was free: choose "{report.share.title}".'
    if report.memory_gb and report.memory_gb > MUCH_RAM_GB and ram and ram < 0.25:
        return f"It used {report.peak_memory_gb:.1f} of its {report.memory_gb:.0f} GB of RAM: ask for less."
    return ""


def _fits_the_share(report: Report) -> bool:
    assert report.share
    if (
        report.gpus != 1
        or report.peak_gpu_memory_gb is None
        or report.mean_load is None
        or not report.gpu_memory_gb
    ):
        return False
    return (
        report.peak_gpu_memory_gb <= FITS * report.gpu_memory_gb / report.share.per_gpu
        and report.mean_load <= 100 / report.share.per_gpu
        and (report.mean_cpus or 0) <= report.share.cpus * 1.1
        and not 0 < FITS * report.share.memory_gb < (report.peak_memory_gb or 0)
    )
