"""The hub's client for the service tests. Where it waits, it puts the clock forward."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

from support import hub as over_http
from support.waiting import until

STARTS = ThreadPoolExecutor(64, "starts")


class Hub(over_http.Hub):
    def __init__(self, cluster):
        super().__init__(cluster)
        self.token = cache(self.token)

    def ask_without_waiting(self, user, server="", profile="rtx2080ti", **options):
        """Returns the future of the hub's reply."""
        self.api("POST", f"users/{user}")
        return STARTS.submit(self.ask, user, server, profile=profile, **options)

    def submit(self, user, server="", **options):
        asking = self.ask_without_waiting(user, server, **options)

        def job_id():
            assert not asking.done() or asking.result().ok, asking.result().text
            return self.job_id(user, server)

        return until(job_id, every=0.01)

    def until_ready(self, user, server="", seconds=60):
        self.trial.until(lambda: self.is_ready(user, server), seconds)

    def until_gone(self, user, server="", seconds=60):
        self.trial.until(lambda: self.server(user, server) is None, seconds)
