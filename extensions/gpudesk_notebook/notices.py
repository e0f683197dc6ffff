"""The warnings that JupyterLab shows. It saves open files whenever one with `save` appears."""

from typing import Any

from gpudesk.core.durations import in_words
from gpudesk_notebook import storage
from gpudesk_notebook.facts import Facts

WARN_MINUTES = (2, 15)


def lasting(facts: Facts, now: float) -> dict[str, str]:
    """What the panel lists too, by an id that changes when it is news again. A notification holds 140 characters."""
    found = {f"file-{number}": remark for number, remark in enumerate(facts.remarks)}
    for kind, words in facts.left_out.items():
        found[f"without-{kind}"] = f"The kernel died with {words}, and had to start without."
    for name in facts.missing_data:
        found[f"data-{name}"] = (
            f"The data set {name} has moved or is closed to you. Kernels now start without it."
        )
    if facts.killed_at and facts.memory and facts.memory.limit:
        when = "just now" if now - facts.killed_at < 60 else f"{in_words(now - facts.killed_at)} ago"
        found[f"killed-{facts.memory.kills}"] = (
            f"Out of memory: a kernel or program was killed {when}, at this "
            f"notebook's limit of {facts.memory.limit / 2**30:.3g} GB of RAM. Load less at a time."
        )
    if (stored := facts.storage) and stored.is_nearly_full:
        percent = min(100, 100 * stored.used // stored.limit)
        found[f"storage-{percent >= 99}"] = (
            f"Your home folder is {percent}% full: {storage.in_words(stored.used, stored.limit)}"
            f"{' of its quota' * stored.is_quota}. Delete what you do not need, or saving will fail."
        )
    if facts.is_cpu_only and not facts.idle_deadline:
        found["cpu-only"] = (
            "Your work uses only the CPU, and holds a GPU. It goes on. A card without a GPU would save your hours."
        )
    return found


def notices(facts: Facts, now: float) -> list[dict[str, Any]]:
    found = []
    left = None if facts.ends_at is None else facts.ends_at - now
    if facts.preempted:
        text = "Slurm is about to stop this notebook for a more important job."
        found.append(_notice("preempted", text))
    elif left is not None and (step := next((m for m in WARN_MINUTES if left <= m * 60), None)):
        text = f"This notebook reaches its time limit in {in_words(left)}."
        button = () if facts.is_pod else ("extend", "Extend by 1 hour")
        found.append(_notice(f"time-{step}", text, *button))
    if facts.idle_deadline:
        why = "Others are waiting for a GPU, and yours" if facts.others_wait else "Your GPU"
        text = f"{why} is idle. This notebook ends in {in_words(facts.idle_deadline - now)}."
        found.append(_notice("idle", text, "keep", "Keep it"))
    if facts.share_gb and (memory := facts.own_memory) and memory[0] > memory[1]:
        text = f"You use {memory[0]:.1f} GB of GPU memory, and your share is {memory[1]:.1f} GB. Others may fail."
        found.append(_notice("share", text))
    found += [_notice(f"warning-{each['id']}", each["text"]) for each in (facts.me or {}).get("warnings", [])]
    for key, text in lasting(facts, now).items():
        button = ("reset-packages", "Reset my packages") if key == "without-packages" else ()
        found.append({**_notice(key, text, *button), "save": False})
    if facts.gpu_server_url:
        ready = _notice("ready", "Your GPU notebook is ready.", "move", "Save and move over")
        found.append({**ready, "save": False, "level": "success"})
    return found


def _notice(key: str, text: str, action: str | None = None, label: str | None = None) -> dict[str, Any]:
    return {"id": key, "text": text, "action": action, "label": label, "save": True, "level": "warning"}
