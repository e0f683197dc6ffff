"""How the portal, the hub and commands ask the worker: over one Unix socket, on which the kernel says who asks.

The asker sends the request's size on a line, and the request. The worker says RECEIVED, and READY once it is the
request's turn. Only the asker's GO then starts it, so one who has given up knows that nothing was changed.
An answer may come in the place of either word.
"""

import asyncio
import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from gpudesk.core import deployment
from gpudesk.core.settings.site import BaseSite

RECEIVED, READY, GO = b"received\n", b"ready\n", b"go\n"
RECEIVE_SECONDS = 5
TURN_SECONDS = 60
ANSWER_SECONDS = 120
MAX_BYTES = 64_000_000


class Answer(NamedTuple):
    status: int
    message: str
    result: Any = None


WORKER_IS_DOWN = Answer(
    503, "Nothing was changed, because gpudesk's worker is not running. Tell the administrator."
)
WORKER_IS_BUSY = Answer(
    503, "Nothing was changed, because an earlier change to the same thing is still under way. Try again."
)
NO_ANSWER = Answer(504, "The worker has not answered yet. Look at what has changed before you try again.")


@contextmanager
def socket_address(site: BaseSite) -> Iterator[str]:
    """By way of its folder's descriptor, as an address may have only 107 bytes."""
    folder = os.open(deployment.socket_folder(site), os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/worker.sock"
    finally:
        os.close(folder)


async def ask_worker(site: BaseSite, action: str, arguments: Mapping[str, Any], user: str = "") -> Answer:
    """As whoever runs this. Only root, the hub and the portal may name a user."""
    request = json.dumps({"action": action, "arguments": arguments, "user": user}).encode()
    try:
        with socket_address(site) as address:
            reader, writer = await asyncio.open_unix_connection(address, limit=MAX_BYTES)
    except OSError:
        if user or deployment.socket_folder(site).parent.exists():
            return WORKER_IS_DOWN
        elsewhere = f"Run this on {site.hub.host}. If you did, tell the administrator."
        return Answer(503, f"gpudesk's worker does not run on this machine. {elsewhere}")

    async def next_line(seconds: float) -> bytes:
        return await asyncio.wait_for(reader.readuntil(), seconds)

    without_answer = WORKER_IS_DOWN
    try:
        writer.write(b"%d\n%b" % (len(request), request))
        if (line := await next_line(RECEIVE_SECONDS)) == RECEIVED:
            without_answer = WORKER_IS_BUSY
            line = await next_line(TURN_SECONDS)
        if line == READY:
            without_answer = NO_ANSWER
            writer.write(GO)
            line = await next_line(ANSWER_SECONDS)
        return Answer(*json.loads(line))
    except TimeoutError:
        return without_answer
    except (OSError, EOFError):
        return NO_ANSWER if without_answer is NO_ANSWER else WORKER_IS_DOWN
    finally:
        writer.close()


def ask_or_exit(site: BaseSite, action: str, arguments: Mapping[str, Any]) -> Answer:
    """For a command."""
    answer = asyncio.run(ask_worker(site, action, arguments))
    if answer.status != 200:
        sys.exit(answer.message)
    return answer
