"""python-freeipa, with a time-out and verified TLS. These calls block."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import requests
from python_freeipa import Client
from python_freeipa.exceptions import FreeIPAError

from gpudesk.core.errors import Unavailable
from gpudesk.core.settings.access import FreeIpa

CONNECT_SECONDS = 5
ANSWER_SECONDS = 20
API_VERSION = "2.251"


class Unreachable(Unavailable):
    def __init__(self, detail: str) -> None:
        super().__init__(
            "The user directory (FreeIPA) cannot be reached.",
            "Running notebooks go on. Try again in a few minutes, and tell the administrator if it lasts.",
        )
        self.detail = detail
        """For the log. It may name accounts and servers, so no page shows it."""

    @property
    def for_log(self) -> str:
        return self.detail


class _Session(requests.Session):
    def __init__(self, seconds: float) -> None:
        super().__init__()
        self.trust_env = False
        self._seconds = seconds

    def send(self, request: requests.PreparedRequest, **settings: Any) -> requests.Response:
        response = super().send(request, **{**settings, "timeout": (CONNECT_SECONDS, self._seconds)})
        # python-freeipa would take a server that is half down for a wrong password.
        if response.status_code >= 500 or response.status_code == 404:
            response.raise_for_status()
        return response


class Connection(Client):
    def __init__(self, settings: FreeIpa, seconds: float = ANSWER_SECONDS, server: str = "") -> None:
        self.server = server or settings.server
        super().__init__(self.server, verify_ssl=settings.ca_file, version=API_VERSION)
        self._session = _Session(seconds)

    def call(self, method: str, *arguments: object, **options: object) -> Any:
        return self._request(method, list(arguments), options)

    def close(self) -> None:
        self._session.close()


Connect = Callable[[FreeIpa, float, str], Connection]
"""Given the seconds that an answer may take, and the server."""


class Servers:
    """The server and its replicas. One that fails goes to the back, so only a few requests wait for it."""

    def __init__(
        self, settings: FreeIpa, seconds: float = ANSWER_SECONDS, connect: Connect = Connection
    ) -> None:
        self._settings, self._seconds, self._connect = settings, seconds, connect
        self._order = [settings.server, *settings.replicas]

    def connect(self, begin: Callable[[Connection], object]) -> Connection:
        """To the first server that answers `begin`. A refusal is an answer, and no other server is asked."""
        *earlier, last = self._order
        for server in earlier:
            try:
                return self._try(server, begin)
            except OSError as error:
                logging.getLogger("gpudesk").warning("FreeIPA on %s does not answer: %.200s", server, error)
                self.put_last(server)
        return self._try(last, begin)

    def _try(self, server: str, begin: Callable[[Connection], object]) -> Connection:
        connection = self._connect(self._settings, self._seconds, server)
        try:
            begin(connection)
        except Exception:
            connection.close()
            raise
        return connection

    def put_last(self, server: str) -> None:
        self._order = sorted(self._order, key=lambda other: other == server)


@contextmanager
def failures_as_unreachable() -> Iterator[None]:
    try:
        yield
    except (OSError, FreeIPAError) as error:
        raise Unreachable(f"{type(error).__name__}: {str(error)[:300]}") from None
