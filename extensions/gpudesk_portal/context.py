"""What the portal's routes share."""

import logging
from http import HTTPStatus

from gpudesk.adapters.slurm.notebook_jobs import CheckedReader
from gpudesk.adapters.slurm.reader import reader_for
from gpudesk.adapters.slurm.watcher import watcher_for
from gpudesk.app.site import Site
from gpudesk.core import database
from gpudesk.core.feature_state import KeepsFeatureState
from gpudesk.runtime.adapters import Adapters
from gpudesk.runtime.worker_client import ask_worker
from gpudesk_portal.hub_client import HubClient
from gpudesk_portal.readings import Readings

# These serve only for estimates. The cluster page asks for its own, while it is open.
NODES_SECONDS = 120
log = logging.getLogger("gpudesk")


class Portal(KeepsFeatureState):
    def __init__(self, site: Site, adapters: Adapters, hub: HubClient) -> None:
        super().__init__()
        self.site, self.hub = site, hub
        self.slurm, self.unix_accounts, self.clock = adapters.slurm, adapters.accounts, adapters.clock
        self.engine = database.connect(site, self.clock)
        reader = CheckedReader(reader_for(self.slurm, site.slurm.reader), self.engine)
        self.watcher = watcher_for(site, self.slurm, log, self.clock, NODES_SECONDS, reader)
        self.readings = Readings(self.clock)
        self.started_at = self.clock.time()
        self.asking: set[str] = set()
        """The users who wait for the worker."""

    async def save_samples(self) -> None:
        """Those that the worker does not take stay for the next time."""
        if counts := self.readings.take_samples():
            rows = [(*whose, *count) for whose, count in counts.items()]
            day = str(self.clock.today(self.site.zone))
            answer = await ask_worker(self.site, "add-samples", {"day": day, "counts": rows})
            if answer.status == HTTPStatus.SERVICE_UNAVAILABLE:
                self.readings.put_back(counts)
