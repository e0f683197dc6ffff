"""`gpudesk worker`"""

import asyncio
import logging

from gpudesk.app.site import load_site
from gpudesk.core.cli_options import LOG_FORMAT, SiteOption


def worker(site: SiteOption = None) -> None:
    """Keep Slurm in step with the site file and FreeIPA, and carry out the portal's requests."""
    from gpudesk.app.worker.service import work
    from gpudesk.runtime.adapters import Adapters

    logging.basicConfig(level=logging.INFO, format=LOG_FORMAT)
    asyncio.run(work(load_site(site), Adapters()))
