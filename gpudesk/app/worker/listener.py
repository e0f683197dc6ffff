"""The worker's end of its socket. gpudesk.runtime.worker_client describes the exchange."""

import asyncio
import contextlib
import json
import resource
import socket
import struct
from collections import Counter
from pathlib import Path

from gpudesk.app.worker.dispatch import Dispatcher, Request
from gpudesk.core import deployment
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.site import BaseSite
from gpudesk.runtime.worker import Worker
from gpudesk.runtime.worker_client import (
    GO,
    MAX_BYTES,
    READY,
    RECEIVE_SECONDS,
    RECEIVED,
    Answer,
    socket_address,
)

# Every user of this machine can connect.
MAX_BYTES_OF_USERS = 65_536
AT_ONCE_FOR_USERS = 8
# A hand-in may be this large, if it is its user's only request.
MAX_BYTES_OF_ONE = 20_000_000
TURN_AWAY_SECONDS = 0.2
BACKLOG = 1024
OPEN_FILES = 65_536
UNREADABLE = Answer(400, "The worker cannot read this request. Send a shorter one.")
TOO_MANY = Answer(429, "Too many requests of yours are under way. Wait for their answers.")


async def listen(worker: Worker) -> asyncio.Server:
    # A whole backlog is accepted before anyone is turned away, and systemd's soft limit is 1024.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, OPEN_FILES)), hard))
    services = await worker.unix_accounts.known(map(deployment.account_of, ("hub", "portal")))
    dispatcher = Dispatcher(worker, {account.pw_uid for account in services.values()})
    under_way = Counter[int]()

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        credentials = writer.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        uid = struct.unpack("iII", credentials)[1]
        under_way[uid] += 1
        try:
            is_crowding = under_way[uid] > AT_ONCE_FOR_USERS and not dispatcher.is_trusted(uid)
            own_limit = MAX_BYTES_OF_ONE if under_way[uid] == 1 else MAX_BYTES_OF_USERS
            limit = MAX_BYTES if dispatcher.is_trusted(uid) else own_limit
            answer = await (
                _turn_away(reader) if is_crowding else _exchange(dispatcher, uid, limit, reader, writer)
            )
            writer.write(json.dumps(answer).encode() + b"\n")
        finally:
            under_way[uid] -= 1
            writer.close()

    return await asyncio.start_unix_server(serve, sock=_bind(worker.site), backlog=BACKLOG)


def _bind(site: BaseSite) -> socket.socket:
    try:
        with socket_address(site) as address:
            # No other worker runs, so what is there is left over.
            Path(address).unlink(missing_ok=True)
            listening = socket.socket(socket.AF_UNIX)
            listening.bind(address)
            Path(address).chmod(0o666)
    except OSError as error:
        raise Refusal(
            f"Cannot listen in {deployment.socket_folder(site)}: {error.strerror}.",
            "Run `gpudesk hub prepare` as root.",
        ) from None
    return listening


async def _turn_away(reader: asyncio.StreamReader) -> Answer:
    """An asker who is hung up on before they have written gets no answer."""
    with contextlib.suppress(OSError):
        await asyncio.wait_for(reader.read(MAX_BYTES_OF_USERS), TURN_AWAY_SECONDS)
    return TOO_MANY


async def _exchange(
    dispatcher: Dispatcher, uid: int, limit: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> Answer:
    try:
        async with asyncio.timeout(RECEIVE_SECONDS):
            size = int(await reader.readline())
            if size > limit:
                return UNREADABLE
            request = Request.model_validate_json(await reader.readexactly(size))
    except (ValueError, OSError, EOFError):
        return UNREADABLE
    if size > MAX_BYTES_OF_USERS and not (dispatcher.is_trusted(uid) or request.action == "hand-in"):
        return UNREADABLE
    writer.write(RECEIVED)

    async def is_still_wanted() -> bool:
        writer.write(READY)
        with contextlib.suppress(ValueError, OSError):
            return await asyncio.wait_for(reader.readline(), RECEIVE_SECONDS) == GO
        return False

    return await dispatcher.answer(uid, request, is_still_wanted)
