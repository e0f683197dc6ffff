"""The GPU time of pods, for the usage reports and the group's GPU hours. Kubernetes forgets a pod that is gone."""

import math
from collections import defaultdict
from collections.abc import Collection

from sqlalchemy import Connection

from gpudesk.adapters.kubernetes.snapshot import ACCOUNT, MODEL, USER, Pod
from gpudesk.adapters.slurm.exit_codes import IDLE, IDLE_WHILE_OTHERS_WAIT
from gpudesk.core.database import outside_use
from gpudesk.core.database.outside_use import Use
from gpudesk.core.periods import period_start
from gpudesk.core.settings.site import BaseSite

SOURCE = "kubernetes"


def use_of(cluster: str, pod: Pod) -> Use | None:
    """None for a pod that has held no GPU, or that has ended without saying when."""
    if not (pod.gpus and pod.started and pod.ends_at) or (pod.has_ended and not pod.finished):
        return None
    end = max(pod.started, min(pod.finished or pod.ends_at, pod.ends_at))
    return Use(
        SOURCE,
        f"{cluster}/{pod.name}",
        pod.notes.get(USER, ""),
        pod.notes.get(MODEL, ""),
        pod.gpus,
        pod.started,
        end,
        pod.notes.get(ACCOUNT, ""),
        waited=max(0, round(pod.started - pod.created)),
        given_back=round(pod.ends_at - end) if pod.exit_code in (IDLE, IDLE_WHILE_OTHERS_WAIT) else 0,
    )


def book(connection: Connection, cluster: str, uses: Collection[Use], now: float) -> None:
    """`uses` is all that the cluster has. Whatever else is still open has ended unseen."""
    keys = {use.key for use in uses}
    for use in uses:
        outside_use.record(connection, use)
    for use in outside_use.between(connection, now, 2 * now):
        if use.source == SOURCE and use.key.startswith(f"{cluster}/") and use.key not in keys:
            outside_use.close(connection, SOURCE, use.key, now)


def minutes_by_user(
    connection: Connection, site: BaseSite, now: float, user: str | None = None
) -> dict[str, float]:
    """GPU minutes in this period, on all of the site's clusters. 0 for anyone else."""
    start, minutes = period_start(site.scheduling.period, now, site.zone), defaultdict[str, float](float)
    for use in (use for use in outside_use.between(connection, start, now, user) if use.source == SOURCE):
        minutes[use.user] += use.gpus * (min(use.end, now) - max(use.start, start)) / 60
    return minutes


def minutes_used(connection: Connection, site: BaseSite, user: str, now: float) -> int:
    return math.floor(minutes_by_user(connection, site, now, user)[user])
