"""The real storage helper's work on the test's own folders, without sudo, a process or quotas."""

import asyncio
import io
import json
import os

from gpudesk.adapters.storage.client import TIMEOUT, StorageHelper
from gpudesk.app import storage_helper
from gpudesk.core.errors import Refusal, Unavailable
from support.fakes.faults import Down, Faulty, Refused, TimedOut


class InProcessStorage(StorageHelper, Faulty):
    """A fault's pattern is sought in the order's JSON."""

    def __init__(self, site, clock):
        super().__init__(clock)
        self.site = site

    async def call(self, order, stdout=asyncio.subprocess.PIPE):
        text, output = json.dumps(order), io.BytesIO()
        folders = {data_set.name: data_set.path for data_set in self.site.data_sets()}

        def handle():
            storage_helper.handle(self.site.storage, text.encode(), output, folders)
            if stdout != asyncio.subprocess.PIPE:
                os.write(stdout, output.getvalue())

        try:
            await asyncio.to_thread(self.through_faults, text, TIMEOUT, handle)
        except (Down, TimedOut):
            raise Unavailable("The storage helper failed (it is down).", "Ask the administrator.") from None
        except Refused as refusal:
            raise Refusal(str(refusal), "Ask the administrator.") from None
        return output.getvalue()
