"""How the panel and the terminal word a quota."""

from collections.abc import Mapping
from typing import Any

NOT_AVAILABLE = "not available"


def quota_labels(status: Mapping[str, Any] | None) -> dict[str, str]:
    period = f" this {status['period']}" if status else ""
    return {"gpus": "GPUs", "gpu_jobs": "GPU jobs", "gpu_hours": f"GPU hours{period}"}


def quota_text(entry: Mapping[str, Any] | None) -> str:
    if entry is None:
        return NOT_AVAILABLE
    return (
        f"{entry['used']:g}, no limit"
        if entry["limit"] is None
        else f"{entry['used']:g} of {entry['limit']:g}"
    )
