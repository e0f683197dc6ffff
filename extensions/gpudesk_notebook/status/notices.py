"""The warnings that JupyterLab shows. It saves open files whenever one with `save` appears."""

import textwrap
from pathlib import PurePosixPath

from gpudesk.core.durations import in_words
from gpudesk_notebook.home import storage
from gpudesk_notebook.status.assignments import NEWS_SECONDS
from gpudesk_notebook.status.notebook_status import NotebookStatus
from gpudesk_notebook.tabs.messages import Notice

WARN_MINUTES = (2, 15)
OF_GPU_JOB = ("preempted", "time-", "idle", "share", "killed-", "without-")


def lasting(status: NotebookStatus, now: float) -> dict[str, str]:
    """What the panel lists too, by an id that changes when it is news again. A notification holds 140 characters."""
    found = {f"file-{number}": remark for number, remark in enumerate(status.remarks)}
    for kind, words in status.left_out.items():
        found[f"without-{kind}"] = f"The kernel died with {words}, and had to start without."
    for one in status.me.get("notices", []) if status.me else []:
        found[f"site-{one['id']}"] = one["text"]
    for name in status.missing_data:
        found[f"data-{name}"] = (
            f"The data set {name} has moved or is closed to you. Kernels now start without it."
        )
    if status.killed_at and status.memory and status.memory.limit:
        when = "just now" if now - status.killed_at < 60 else f"{in_words(now - status.killed_at)} ago"
        found[f"killed-{status.memory.kills}"] = (
            f"Out of memory: a kernel or program was killed {when}, at this "
            f"notebook's limit of {status.memory.limit / 2**30:.3g} GB of RAM. Load less at a time."
        )
    if (stored := status.storage) and stored.is_nearly_full:
        percent = min(100, 100 * stored.used // stored.limit)
        found[f"storage-{percent >= 99}"] = (
            f"Your home folder is {percent}% full: {storage.in_words(stored.used, stored.limit)}"
            f"{' of its quota' * stored.is_quota}. Delete some files, or saving will fail. The panel lists the largest."
        )
    for path in status.unsaved_outputs:
        found[f"unsaved-{path}"] = (
            f"The outputs of {PurePosixPath(path).name} cannot be saved yet. Is your home folder full?"
        )
    for path, other in status.outputs_elsewhere.items():
        found[f"elsewhere-{path}"] = (
            f"Some outputs are in {other}, as their notebook was changed or read-only."
        )
    if status.is_cpu_only and not status.idle_deadline:
        found["cpu-only"] = (
            "Your work uses only the CPU, and holds a GPU. It goes on. A card without a GPU would save your hours."
        )
    return found


def notices(status: NotebookStatus, now: float) -> list[Notice]:
    found = []
    left = None if status.ends_at is None else status.ends_at - now
    if status.preempted:
        text = "Slurm is about to stop this notebook for a more important job."
        found.append(_notice("preempted", text))
    elif left is not None and (step := next((m for m in WARN_MINUTES if left <= m * 60), None)):
        text = f"This notebook reaches its time limit in {in_words(left)}."
        button = () if status.is_pod or status.on_demand else ("extend", "Extend by 1 hour")
        found.append(_notice(f"time-{step}", text, *button))
    if status.idle_deadline:
        why = "Others are waiting for a GPU, and yours" if status.others_wait else "Your GPU"
        left = status.idle_deadline - now
        text = f"{why} is idle. This notebook ends in {in_words(left)}. Python variables are kept."
        found.append(_notice("idle", text, "keep", "Keep it"))
    if status.share_gb and (memory := status.own_memory) and memory[0] > memory[1]:
        text = f"You use {memory[0]:.1f} GB of GPU memory, and your share is {memory[1]:.1f} GB. Others may fail."
        found.append(_notice("share", text))
    warnings = status.me["warnings"] if status.me else []
    found += [_notice(f"warning-{each['id']}", each["text"]) for each in warnings]
    for key, text in lasting(status, now).items():
        button = ("reset-packages", "Reset my packages") if key == "without-packages" else ()
        if key.startswith("site-"):
            text = textwrap.shorten(text, 140, placeholder=" (more in the panel)")
        found.append({**_notice(key, text, *button), "save": False})
    for one in status.assignments.announcements(NEWS_SECONDS):
        text = textwrap.shorten(f"{one['course']}: {one['text']}", 130, placeholder=" (more in the panel)")
        found.append({**_notice(f"announcement-{one['id']}", text), "save": False})
    if status.on_demand and (of_gpu_job := status.on_demand().status):
        found += [_from_gpu_job(each) for each in of_gpu_job["notices"] if each["id"].startswith(OF_GPU_JOB)]
    if status.gpu_server_url:
        ready = _notice("ready", "Your GPU notebook is ready.", "move", "Save and move over")
        found.append({**ready, "save": False, "level": "success"})
    return found


def _from_gpu_job(notice: Notice) -> Notice:
    text = notice["text"].replace("This notebook", "Your GPU job").replace("this notebook", "your GPU job")
    return {**notice, "id": f"gpu-{notice['id']}", "text": text, "save": False}


def _notice(key: str, text: str, action: str | None = None, label: str | None = None) -> Notice:
    return {"id": key, "text": text, "action": action, "label": label, "save": True, "level": "warning"}
