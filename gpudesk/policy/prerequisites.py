"""Whether the running Slurm is set up to enforce what `plan` says that it enforces."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from gpudesk.adapters.slurm.versions import is_before_23_02
from gpudesk.core.settings.site import BaseSite
from gpudesk.policy.job_submit import SITES_FILTER, is_as_generated, job_submit_lua
from gpudesk.policy.slurm_conf import ENFORCE, USAGE_RESET_PERIODS

OUT_OF_DATE = "is not this site file's. Write `gpudesk site job-submit` to it."


def unmet_prerequisites(site: BaseSite, configuration: Mapping[str, str]) -> Iterator[str]:
    if site.slurm.has_own_accounts:
        return
    needed = {
        "AccountingStorageEnforce": ENFORCE,
        "JobSubmitPlugins": ["lua"],
        "PriorityUsageResetPeriod": [USAGE_RESET_PERIODS[site.scheduling.period]],
        "PreemptType": ["preempt/qos"] if any(p.best_effort_hours for p in site.partitions.values()) else [],
    }
    for key, values in needed.items():
        if missing := [value for value in values if value not in configuration.get(key, "").split(",")]:
            yield f"Slurm's {key} lacks {','.join(missing)}. Merge `gpudesk site slurm-conf` into slurm.conf."
    is_hidden = is_before_23_02(configuration) and "cloud" not in configuration.get("PrivateData", "")
    if site.cloud_partitions() and is_hidden:
        yield "Slurm 22.05 hides cloud nodes that are off, so none starts. Add `cloud` to its PrivateData."
    script = Path(configuration.get("SLURM_CONF", "")).with_name("job_submit.lua")
    with contextlib.suppress(OSError):  # Only the controller's machine need have it.
        if not is_as_generated(present := script.read_text(errors="replace")):
            yield (
                f"{script} is not as gpudesk wrote it. Put any rules of your own into {SITES_FILTER} beside it, "
                "and then write `gpudesk site job-submit` to it."
            )
        elif present != job_submit_lua(site):
            yield f"{script} {OUT_OF_DATE}"
