"""Draws the job's status as HTML, for the panel and the status bar's details alike. Buttons are JupyterLab's to handle.

Each section is replaced whole when it changes, so those with buttons are kept apart from the live readings.
"""

import os
from collections.abc import Callable, Sequence
from html import escape
from typing import cast
from urllib.parse import quote

from gpudesk.core.durations import in_words
from gpudesk.core.quota_text import NOT_AVAILABLE, quota_labels, quota_text
from gpudesk.core.status import JobStatus, Usage, unknown_quota
from gpudesk_notebook.home import storage
from gpudesk_notebook.status import assignments_html, notices
from gpudesk_notebook.status.api_client import PORTAL_IS_DOWN
from gpudesk_notebook.status.gpus import Reading
from gpudesk_notebook.status.html_parts import button, hub_link, line, link, meter, row, section
from gpudesk_notebook.status.notebook_status import GpuOnDemand, NotebookStatus, timestamp_of
from gpudesk_notebook.tabs.sections import Sections
from gpudesk_notebook.variables import store

GIB = 1024**3
BEST_EFFORT = "Best effort: a normal job can stop it, after a warning."
NO_EXTENSION = "On Kubernetes a notebook cannot be extended."
WOULD_WAIT = "The GPU is kept, because getting one back might take long."
HISTORY_SECONDS = 300
SAMPLE_SECONDS = 2
HISTORY_POINTS = HISTORY_SECONDS // SAMPLE_SECONDS


def sections(status: NotebookStatus, now: float) -> Sections:
    gpus = "".join(_gpu(gpu, status.history.get(gpu.uuid, ())) for gpu in status.gpus)
    own: Sections = {
        "remarks": section("Please note", "".join(map(line, notices.lasting(status, now).values()))),
        "announcements": section("Announcements", assignments_html.announcements(status.assignments)),
        "assignments": section("Assignments", assignments_html.assignments(status.assignments)),
        "gpu": section("GPU", (gpus and _own_share(status) + gpus) or line(status.no_gpus)),
        "kernels": section("GPU memory by kernel", _kernels(status)),
        "node": section("RAM and CPU", _node(status)),
        "quota": section("Quota on Kubernetes" if status.is_pod else "Quota", _quota(status)),
        "largest": section("What takes the room", _largest(status)),
        "time": section(
            "This notebook",
            line(BEST_EFFORT if status.is_best_effort else "")
            + row("Time left", _time_left(status, now))
            + (line(NO_EXTENSION) if status.is_pod else button("extend", "Extend by 1 hour")),
        ),
        "queue": section("Queue", _queue(status, now)),
        "runs": section("Runs", _runs(status, now)),
        "apps": section("Web apps", _web_apps(status)),
        "editor": section("Your own editor", _connect_link()),
        "course": section("Course", _course(status)),
        "variables": section("Saved variables", _saved_variables(status)),
        "packages": section(
            "Your packages",
            line("What you install with pip stays for later notebooks.")
            + button("reset-packages", "Reset", about="your packages"),
        ),
        "help": section(
            "Help", link(status.help_address, "Ask the administrator") if status.help_address else ""
        ),
    }
    return own | _on_demand(status.on_demand(), status, now) if status.on_demand else own


def _on_demand(gpu: GpuOnDemand, status: NotebookStatus, now: float) -> Sections:
    """The readings are the GPU job's. `time` has the buttons, which must not move with them."""
    readings = gpu.status["sections"] if gpu.status else {}
    text = gpu.waiting or "You hold no GPU. The next cell asks for one."
    held = line(WOULD_WAIT if gpu.would_wait else "") + button("park", "Give the GPU back")
    if gpu.obstacles:
        held = line(" ".join(["The GPU is kept.", *gpu.obstacles])) + button(
            "park-anyway", "Give it back anyway"
        )
    times = row("Time left", _time_left(status, now)) + row(
        "GPU hours saved", f"{gpu.saved_seconds / 3600:.1f}"
    )
    return {
        "gpu": section("GPU", line(text)),
        **{name: readings[name] for name in ("gpu", "kernels", "node") if name in readings},
        "apps": section("Web apps", _web_apps(status))
        + readings.get("apps", "").replace("Web apps", "Web apps in the GPU job"),
        "time": readings.get("time", "").replace("This notebook", "GPU job")
        + section("This notebook", times + (held if gpu.is_held else "")),
    }


def summary(status: NotebookStatus, now: float) -> str:
    """For the status bar."""
    used = [gpu.memory_used for gpu in status.gpus]
    total = [gpu.memory_total for gpu in status.gpus]
    memory = _share(None if None in used else sum(filter(None, used)), sum(filter(None, total)))
    if status.share_gb and (own := status.own_memory):
        memory = f"share {own[0]:.1f} of {own[1]:.1f} GB"
    parts = [f"GPU {memory}"] if status.gpus else []
    parts += ["best effort"] if status.is_best_effort else []
    if status.on_demand:
        parts.append(_gpu_on_demand(status.on_demand()))
    elif status.gpu_server_url:
        parts.append("GPU ready")
    elif status.is_waiting_room and status.me:
        parts += [f"GPU queue: place {job['position']}" for job in status.me["jobs"] if job["position"]][:1]
    return " \N{MIDDLE DOT} ".join(
        [*parts, f"{_time_left(status, now)} left" if status.ends_at else "gpudesk"]
    )


def _gpu_on_demand(gpu: GpuOnDemand) -> str:
    if gpu.status:
        return gpu.status["summary"].partition(" \N{MIDDLE DOT} ")[0]
    if gpu.waiting or gpu.is_held:
        return f"GPU queue: {gpu.place}" if gpu.place and not gpu.is_held else "GPU coming"
    return "No GPU held"


def _time_left(status: NotebookStatus, now: float) -> str:
    return in_words(status.ends_at - now) if status.ends_at else NOT_AVAILABLE


def _own_share(status: NotebookStatus) -> str:
    if not (status.share_gb and (memory := status.own_memory)):
        return ""
    return meter("Your share", f"{memory[0]:.1f} of {memory[1]:.1f} GB", *memory)


def _node(status: NotebookStatus) -> str:
    used, limit = status.memory[:2] if status.memory else (None, None)
    cpus = NOT_AVAILABLE if status.cpus_used is None else f"{status.cpus_used:.1f}"
    if status.cpus and status.cpus_used is not None:
        cpus += f" of {status.cpus}"
    return meter("RAM", _share(used, limit), used, limit) + meter(
        "CPUs", cpus, status.cpus_used, status.cpus, warn=False
    )


def _web_apps(status: NotebookStatus) -> str:
    rows, base = "", os.environ.get("JUPYTERHUB_SERVICE_PREFIX", "/")
    for port in status.ports:
        anchor = link(f"{base}proxy/{port.number}/", f"Port {port.number}")
        reach = (
            "Everyone on the cluster"
            if not port.is_loopback
            else ""
            if status.is_pod
            else "Others on this node"
        )
        rows += (
            f"<p>{anchor}: {escape(port.program)}. {reach and f'{reach} can reach it without a login.'}</p>"
        )
    return rows


def _largest(status: NotebookStatus) -> str:
    rows = "".join(row(f"~/{path}", store.size_in_words(size)) for path, size in status.largest)
    is_hidden = any(path.startswith(".") for path, _ in status.largest)
    return rows + line(
        "A name with a dot first is hidden. Delete such a folder in a terminal, with rm -r." * is_hidden
    )


def _connect_link() -> str:
    server = quote(os.environ.get("JUPYTERHUB_SERVER_NAME", ""), safe="")
    return hub_link(f"hub/connect?server={server}", "Connect from my editor")


def _course(status: NotebookStatus) -> str:
    folder, user = status.course_folder, os.environ.get("USER", "")
    return (
        line(f"Material: {folder}/material") + line(f"Hand in to: {folder}/hand-in/{user}") if folder else ""
    )


def _saved_variables(status: NotebookStatus) -> str:
    rows = ""
    for state in status.saved_variables:
        name = state.summary.notebook.rpartition("/")[2] if state.summary else "A damaged file"
        rows += row(
            name, store.size_in_words(state.size), button("delete-variables", "Delete", state.id, name)
        )
        if state.summary:
            load = "" if state.file.suffix == store.SAVED else f" To load them: %gpudesk restore {state.id}"
            rows += line(f"From {store.time_in_words(state.summary.saved_at)}.{load}")
    return rows and rows + line(f"They are deleted after {store.KEEP_DAYS} days without use.")


def _gpu(gpu: Reading, history: Sequence[Reading]) -> str:
    shared = "This GPU is shared: memory and load include other people's jobs." if gpu.is_shared else ""
    return (
        f'<p>{escape(gpu.name)} <small title="{escape(gpu.uuid)}">{escape(gpu.uuid[:12])}</small></p>'
        + line(shared)
        + meter("Memory", _share(gpu.memory_used, gpu.memory_total), gpu.memory_used, gpu.memory_total)
        + row("Load", NOT_AVAILABLE if gpu.load is None else f"{gpu.load}%")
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


def _kernels(status: NotebookStatus) -> str:
    return "".join(
        row(
            kernel.title,
            NOT_AVAILABLE if kernel.memory is None else f"{kernel.memory / GIB:.1f} GB",
            button("shut-down", "Shut down", kernel.kernel_id, kernel.title) if kernel.kernel_id else "",
        )
        for kernel in status.kernels
    )


def _quota(status: NotebookStatus) -> str:
    quota, rows = status.me["quota"] if status.me else unknown_quota(), []
    for key, label in quota_labels(status.me).items():
        entry = cast(Usage | None, quota.get(key))
        used, limit = (entry["used"], entry["limit"]) if entry else (None, None)
        rows.append(meter(label, quota_text(entry), used, limit, warn=key == "gpu_hours"))
    if stored := status.storage:
        label = "Storage" if stored.is_quota else "Home file system"
        return "".join(rows) + meter(label, _share(stored.used, stored.limit), stored.used, stored.limit)
    return "".join(rows) + row("Storage", NOT_AVAILABLE)


def _queue(status: NotebookStatus, now: float) -> str:
    if status.gpu_server_url:
        return line("Your GPU notebook is ready.") + button("move", "Save and move over")
    if status.me is None:
        return line(PORTAL_IS_DOWN if status.has_asked else "Asking the portal\N{HORIZONTAL ELLIPSIS}")
    waiting = [job for job in status.me["jobs"] if job["reason"]]
    rows = "".join(
        line(f"Another notebook of yours waits. {job['reason']}") if status.is_pod else _waiting_job(job, now)
        for job in waiting
    )
    starting = status.is_waiting_room and status.gpu_notebook_has_started
    nothing = "Your GPU notebook is starting." if starting else "None of your jobs is waiting."
    return rows + line(status.me["notice"]) or line(nothing)


def _runs(status: NotebookStatus, now: float) -> str:
    rows = ""
    for job in (job for job in (status.me["jobs"] if status.me else ()) if job["run"]):
        left = job["ends_at"] and in_words(timestamp_of(job["ends_at"]) - now)
        state = "waiting" if job["reason"] else job["state"].lower()
        rows += row(f"Run {job['id']}", f"{state}, up to {left} more" if left else state)
    return rows and rows + hub_link("hub/runs", "Their output and reports")


def _waiting_job(job: JobStatus, now: float) -> str:
    start = job["estimated_start"]
    estimate = f"in {in_words(timestamp_of(start) - now)}" if start else "unknown"
    cancel = button("cancel", "Cancel", job["id"], f"job {job['id']}")
    first = row(f"Job {job['id']}", f"place {job['position']}" if job["position"] else "held", cancel)
    return first + line(f"{job['reason']} Estimated start: {estimate}.")


def _share(used: int | None, total: int | None) -> str:
    return NOT_AVAILABLE if used is None or not total else storage.in_words(used, total)
