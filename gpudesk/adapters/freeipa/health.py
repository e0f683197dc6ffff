"""Whether FreeIPA answers the services that use it. The portal has no account there, so they write a file for it."""

import contextlib
import time
from pathlib import Path

from gpudesk.adapters.freeipa.connection import Unreachable
from gpudesk.adapters.freeipa.people import People
from gpudesk.core import deployment
from gpudesk.core.settings.site import BaseSite

SECONDS = 10
SERVICES = ("hub", "worker")
# A service that has stopped cannot remove its file.
STALE_SECONDS = 120


def _failure_file(site: BaseSite, service: str) -> Path:
    return deployment.folder_of(site, "worker") / f"freeipa-fails-{service}"


async def check(site: BaseSite, service: str, people: People) -> None:
    """With the same question that comes before every start."""
    try:
        await people.get(site.freeipa.account)
    except Unreachable:
        _failure_file(site, service).touch()
    else:
        _failure_file(site, service).unlink(missing_ok=True)


def is_well(site: BaseSite) -> bool:
    for service in SERVICES:
        with contextlib.suppress(OSError):
            if time.time() - _failure_file(site, service).stat().st_mtime < STALE_SECONDS:
                return False
    return True
