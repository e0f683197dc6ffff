"""What gpudesk adds to the hub's Prometheus metrics, which JupyterHub serves at /hub/metrics."""

from collections.abc import Collection, Iterator
from weakref import WeakKeyDictionary

from prometheus_client import Counter, Histogram
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from gpudesk.adapters.slurm.watcher import Watcher
from gpudesk_spawner.launch.notebook import Notebook
from gpudesk_spawner.launch.states import STATES, Ended, Queued, Running, Starting, State, Submitting


class NotebookMetrics(Collector):
    def __init__(self, notebooks: Collection[Notebook], watcher: Watcher) -> None:
        self._notebooks, self._snapshot, self._clock = notebooks, watcher.snapshot, watcher.clock
        self._boot = self._clock.time()
        # A notebook that was restored at boot is missing here, and its time in that state is not observed.
        self._in_state_since: WeakKeyDictionary[Notebook, float] = WeakKeyDictionary()
        self._wait = Histogram(
            "gpudesk_notebook_wait_seconds",
            "From Slurm taking a notebook's job until the job starts.",
            ["profile"],
            buckets=(1, 5, 15, 60, 300, 900, 1800, 3600, 4 * 3600, 12 * 3600, 86400),
            registry=None,
        )
        self._start = Histogram(
            "gpudesk_notebook_start_seconds",
            "From the start of a notebook's job until Jupyter listens.",
            ["profile"],
            buckets=(1, 2, 3, 5, 10, 20, 30, 60, 120, 300),
            registry=None,
        )
        self._ended = Counter(
            "gpudesk_notebooks_ended", "Notebooks that have ended, by the reason.", ["reason"], registry=None
        )
        # Prometheus sees no increase in a series that begins at 1, and an alert counts these.
        for reason in ("failed-to-start", "crashed"):
            self._ended.labels(reason)

    def note_change(self, notebook: Notebook, before: State) -> None:
        state, now, profile = notebook.state, self._clock.time(), notebook.launch.profile or ""
        if type(state) is type(before):
            return
        # A job can enrol before sbatch has answered.
        since = now if isinstance(before, Submitting) else self._in_state_since.get(notebook)
        self._in_state_since[notebook] = now
        if isinstance(state, Ended):
            self._ended.labels(state.kind).inc()
        elif since and isinstance(state, Starting):
            self._wait.labels(profile).observe(now - since)
        elif since and isinstance(state, Running):
            self._start.labels(profile).observe(now - since)

    def describe(self) -> list[Metric]:
        """No names, which the registry would refuse from a second hub in the same process."""
        return []

    def collect(self) -> Iterator[Metric]:
        for metric in (self._wait, self._start, self._ended):
            yield from metric.collect()
        now, names = self._clock.time(), [notebook.state.name for notebook in self._notebooks]
        by_state = GaugeMetricFamily("gpudesk_notebooks", "Notebooks, by their state.", labels=["state"])
        for name in (name for name in STATES if name != Ended.name):
            by_state.add_metric([name], names.count(name))
        yield by_state
        queued = (n for n in self._notebooks if isinstance(n.state, Queued))
        yield GaugeMetricFamily(
            "gpudesk_notebook_longest_wait_seconds",
            "The longest that a notebook now in the queue has waited, since the hub's start at most.",
            now - min((self._in_state_since.get(n, self._boot) for n in queued), default=now),
        )
        yield GaugeMetricFamily(
            "gpudesk_snapshot_age_seconds",
            "Since Slurm last told this process its jobs.",
            now - (self._snapshot.asked_at or self._boot),
        )
