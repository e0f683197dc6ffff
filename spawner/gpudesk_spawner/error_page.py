"""A refusal, as the hub's error page."""

from collections.abc import Iterator
from contextlib import contextmanager

from tornado import web

from gpudesk.core.errors import Refusal


@contextmanager
def as_error_page() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise web.HTTPError(refusal.status, "%s", refusal) from None
