"""A hub's manager whose duties do not run, for tests that take each step themselves."""

from gpudesk.app.site import load_site
from gpudesk.core.clock import Clock
from gpudesk.runtime.adapters import Adapters
from gpudesk_spawner.launch.manager import NotebookManager


class SteppedClock(Clock):
    """It stands still but for changes to `now`. A sleep is noted, and ends at once."""

    def __init__(self):
        self.now, self.sleeps = 1_800_000_000.0, []

    def time(self):
        return self.now

    monotonic = time

    async def sleep(self, seconds):
        self.sleeps.append(seconds)


def idle_manager(site="smart"):
    return NotebookManager(load_site(site), Adapters(clock=SteppedClock()))
