"""Draws the facts as HTML, for the panel and the status bar's details alike. Buttons are JupyterLab's to handle.

Each section is replaced whole when it changes, so those with buttons are kept apart from the live readings.
"""

import os
from collections.abc import Callable, Sequence
from datetime import datetime
from html import escape
from typing import Any

from gpudesk.core.durations import in_words
from gpudesk.core.quota_text import NOT_AVAILABLE, quota_labels, quota_text
from gpudesk_notebook import notices, storage
from gpudesk_notebook.facts import Facts
from gpudesk_notebook.gpus import Reading
from gpudesk_notebook.remote import PORTAL_IS_DOWN

GIB = 1024**3
BEST_EFFORT = "Best effort: a normal job can stop it, after a warning."
NO_EXTENSION = "On Kubernetes a notebook cannot be extended."
HISTORY_SECONDS = 300
SAMPLE_SECONDS = 2
HISTORY_POINTS = HISTORY_SECONDS // SAMPLE_SECONDS


def sections(facts: Facts, now: float) -> dict[str, str]:
    gpus = "".join(_gpu(gpu, facts.history.get(gpu.uuid, ())) for gpu in facts.gpus)
    return {
        "remarks": _section("Please note", "".join(map(_line, notices.lasting(facts, now).values()))),
        "gpu": _section("GPU", (gpus and _own_share(facts) + gpus) or _line(facts.no_gpus)),
        "kernels": _section("GPU memory by kernel", _kernels(facts)),
        "node": _section("RAM and CPU", _node(facts)),
        "quota": _section("Quota on Kubernetes" if facts.is_pod else "Quota", _quota(facts)),
        "time": _section(
            "This notebook",
            _line(BEST_EFFORT if facts.is_best_effort else "")
            + _row("Time left", _time_left(facts, now))
            + (_line(NO_EXTENSION) if facts.is_pod else _button("extend", "Extend by 1 hour")),
        ),
        "queue": _section("Queue", _queue(facts, now)),
        "runs": _section("Runs", _runs(facts, now)),
        "course": _section("Course", _course(facts)),
        "packages": _section(
            "Your packages",
            _line("What you install with pip stays for later notebooks.")
            + _button("reset-packages", "Reset", about="your packages"),
        ),
    }


def summary(facts: Facts, now: float) -> str:
    """For the status bar."""
    used = [gpu.memory_used for gpu in facts.gpus]
    total = [gpu.memory_total for gpu in facts.gpus]
    memory = _share(None if None in used else sum(filter(None, used)), sum(filter(None, total)))
    if facts.share_gb and (own := facts.own_memory):
        memory = f"share {own[0]:.1f} of {own[1]:.1f} GB"
    parts = [f"GPU {memory}"] if facts.gpus else []
    parts += ["best effort"] if facts.is_best_effort else []
    if facts.gpu_server_url:
        parts.append("GPU ready")
    elif facts.is_waiting_room and facts.me:
        parts += [f"GPU queue: place {job['position']}" for job in facts.me["jobs"] if job["position"]][:1]
    return " \N{MIDDLE DOT} ".join([*parts, f"{_time_left(facts, now)} left" if facts.ends_at else "gpudesk"])


def _time_left(facts: Facts, now: float) -> str:
    return in_words(facts.ends_at - now) if facts.ends_at else NOT_AVAILABLE


def _own_share(facts: Facts) -> str:
    if not (facts.share_gb and (memory := facts.own_memory)):
        return ""
    return _meter("Your share", f"{memory[0]:.1f} of {memory[1]:.1f} GB", *memory)


def _node(facts: Facts) -> str:
    used, limit = facts.memory[:2] if facts.memory else (None, None)
    cpus = NOT_AVAILABLE if facts.cpus_used is None else f"{facts.cpus_used:.1f}"
    if facts.cpus and facts.cpus_used is not None:
        cpus += f" of {facts.cpus}"
    return _meter("RAM", _share(used, limit), used, limit) + _meter(
        "CPUs", cpus, facts.cpus_used, facts.cpus, warn=False
    )


def _course(facts: Facts) -> str:
    folder, user = facts.course_folder, os.environ.get("USER", "")
    return (
        _line(f"Material: {folder}/material") + _line(f"Hand in to: {folder}/hand-in/{user}")
        if folder
        else ""
    )


def _gpu(gpu: Reading, history: Sequence[Reading]) -> str:
    shared = "This GPU is shared: memory and load include other people's jobs." if gpu.is_shared else ""
    return (
        f'<p>{escape(gpu.name)} <small title="{escape(gpu.uuid)}">{escape(gpu.uuid[:12])}</small></p>'
        + _line(shared)
        + _meter("Memory", _share(gpu.memory_used, gpu.memory_total), gpu.memory_used, gpu.memory_total)
        + _row("Load", NOT_AVAILABLE if gpu.load is None else f"{gpu.load}%")
        + _chart(history)
    )


def _chart(history: Sequence[Reading]) -> str:
    def curve(name: str, share: Callable[[Reading], float | None]) -> str:
        # A missing reading leaves a gap.
        steps, pen = [], "M"
        for x, reading in enumerate(history, HISTORY_POINTS - len(history) + 1):
            if (value := share(reading)) is not None:
                steps.append(f"{pen}{x} {round(100 - 100 * value)}")
            pen = "M" if value is None else "L"
        return f'<path class="gpudesk-{name}" d="{"".join(steps)}"/>'

    memory = curve(
        "memory",
        lambda r: r.memory_used / r.memory_total if r.memory_used is not None and r.memory_total else None,
    )
    load = curve("load", lambda r: None if r.load is None else r.load / 100)
    period = f"Last {in_words(HISTORY_SECONDS)}"
    return (
        f'<svg role="img" aria-label="{period} of memory and load" viewBox="0 -3 {HISTORY_POINTS} 106" '
        f'preserveAspectRatio="none">{memory}{load}</svg><p><small>{period}: memory solid, load dotted</small></p>'
    )


def _kernels(facts: Facts) -> str:
    return "".join(
        _row(
            holder.title,
            NOT_AVAILABLE if holder.memory is None else f"{holder.memory / GIB:.1f} GB",
            _button("shut-down", "Shut down", holder.kernel_id, holder.title) if holder.kernel_id else "",
        )
        for holder in facts.holders
    )


def _quota(facts: Facts) -> str:
    rows = []
    for key, label in quota_labels(facts.me).items():
        entry = facts.me["quota"][key] if facts.me else None
        rows.append(_meter(label, quota_text(entry), **(entry or {}), warn=key == "gpu_hours"))
    if stored := facts.storage:
        label = "Storage" if stored.is_quota else "Home file system"
        return "".join(rows) + _meter(label, _share(stored.used, stored.limit), stored.used, stored.limit)
    return "".join(rows) + _row("Storage", NOT_AVAILABLE)


def _queue(facts: Facts, now: float) -> str:
    if facts.gpu_server_url:
        return _line("Your GPU notebook is ready.") + _button("move", "Save and move over")
    if facts.me is None:
        return _line(PORTAL_IS_DOWN if facts.has_asked else "Asking the portal\N{HORIZONTAL ELLIPSIS}")
    waiting = [job for job in facts.me["jobs"] if job["reason"]]
    rows = "".join(
        _line(f"Another notebook of yours waits. {job['reason']}") if facts.is_pod else _waiting_job(job, now)
        for job in waiting
    )
    starting = facts.is_waiting_room and facts.gpu_notebook_has_started
    nothing = "Your GPU notebook is starting." if starting else "None of your jobs is waiting."
    return rows + _line(facts.me["notice"]) or _line(nothing)


def _runs(facts: Facts, now: float) -> str:
    rows = ""
    for job in (job for job in (facts.me["jobs"] if facts.me else ()) if job["run"]):
        left = job["ends_at"] and in_words(datetime.fromisoformat(job["ends_at"]).timestamp() - now)
        state = "waiting" if job["reason"] else job["state"].lower()
        rows += _row(f"Run {job['id']}", f"{state}, up to {left} more" if left else state)
    return rows and rows + _line("In a terminal: gpudesk jobs, gpudesk logs -f NUMBER, gpudesk cancel NUMBER")


def _waiting_job(job: dict[str, Any], now: float) -> str:
    start = job["estimated_start"]
    estimate = f"in {in_words(datetime.fromisoformat(start).timestamp() - now)}" if start else "unknown"
    cancel = _button("cancel", "Cancel", job["id"], f"job {job['id']}")
    row = _row(f"Job {job['id']}", f"place {job['position']}" if job["position"] else "held", cancel)
    return row + _line(f"{job['reason']} Estimated start: {estimate}.")


def _share(used: int | None, total: int | None) -> str:
    return NOT_AVAILABLE if used is None or not total else storage.in_words(used, total)


def _section(title: str, body: str) -> str:
    return (
        body
        and f'<div class="gpudesk-section" role="group" aria-label="{title}"><strong>{title}</strong>{body}</div>'
    )


def _line(text: str | None) -> str:
    return f"<p>{escape(text)}</p>" if text else ""


def _row(label: str, text: str, button: str = "") -> str:
    return f'<div class="gpudesk-row"><span>{escape(label)}</span> <b>{escape(text)}</b> {button}</div>'


def _meter(
    label: str, text: str, used: float | None = None, limit: float | None = None, warn: bool = True
) -> str:
    if used is None or not limit:
        return _row(label, text)
    percent = min(100, round(100 * used / limit))
    high = ' class="gpudesk-high"' if warn and percent >= 90 else ""
    return f'{_row(label, text)}<div class="gpudesk-bar"><div{high} style="width:{percent}%"></div></div>'


def _button(action: str, label: str, target: str = "", about: str = "") -> str:
    data = f'data-gpudesk-action="{action}" data-gpudesk-target="{escape(target)}"'
    return f'<button type="button" {data} aria-label="{escape(f"{label} {about}".strip())}">{label}</button>'
