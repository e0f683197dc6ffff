"""Runs commands: an argument list, no shell, a time-out, and never on the event loop."""

import asyncio
import contextlib
import math
import os
from collections.abc import Callable, Sequence
from typing import TypeVar

from gpudesk.core.errors import Unavailable
from gpudesk.core.service_environment import SLURM_VARIABLES

T = TypeVar("T")
TIMEOUT = 15.0


class NoAnswer(Unavailable):
    """The command failed or hung. That says nothing about any job."""

    def __init__(self, detail: str) -> None:
        self.detail = detail.strip()[-300:]
        if self.is_denied:
            cause, next_step = "Slurm does not allow this", "Ask the administrator to run `gpudesk doctor`."
        else:
            cause = "Slurm gave no answer"
            next_step = "Try again in a minute, and tell the administrator if it lasts."
        super().__init__(f"{cause} ({self.detail}).", next_step)

    @property
    def is_denied(self) -> bool:
        return "Access/permission denied" in self.detail


class _Output(asyncio.SubprocessProtocol):
    """Keeps what a command prints, until it has ended or has printed too much."""

    def __init__(self, max_bytes: float) -> None:
        self.streams = {1: bytearray(), 2: bytearray()}
        self.is_complete = asyncio.Event()
        self.room = max_bytes

    def pipe_data_received(self, descriptor: int, data: bytes) -> None:
        self.room -= len(data)
        if self.room < 0:
            self.is_complete.set()
        else:
            self.streams[descriptor] += data

    def connection_lost(self, error: Exception | None) -> None:
        self.is_complete.set()


async def run(*command: str, stdin: str = "", seconds: float = TIMEOUT, max_bytes: float = math.inf) -> str:
    # SQUEUE_*, SINFO_* and the like would change what the commands print.
    env = {name: os.environ[name] for name in ("PATH", *SLURM_VARIABLES) if name in os.environ}
    try:
        process, printed = await asyncio.get_running_loop().subprocess_exec(
            lambda: _Output(max_bytes), *command, env={**env, "SLURM_TIME_FORMAT": "%s", "LC_ALL": "C.UTF-8"}
        )
    except OSError as error:
        raise NoAnswer(f"{command[0]}: {error.strerror}") from None
    try:
        pipe = process.get_pipe_transport(0)
        assert isinstance(pipe, asyncio.WriteTransport)
        pipe.write(stdin.encode())
        pipe.close()
        async with asyncio.timeout(seconds):
            await printed.is_complete.wait()
    except TimeoutError:
        raise NoAnswer(f"{command[0]} took more than {seconds:.0f} s") from None
    finally:
        # This closes the pipes, and kills a process that is the caller's own.
        with contextlib.suppress(PermissionError):
            process.close()
    if printed.room < 0:
        raise NoAnswer(f"{command[0]} printed more than {max_bytes:,} bytes")
    output, errors = (stream.decode(errors="replace") for stream in printed.streams.values())
    if code := process.get_returncode():
        raise NoAnswer(errors or output or f"{command[0]} exited {code}")
    return output


class Slurm:
    """The way to Slurm's commands, and to MUNGE's and the launcher. Whatever needs them is given one."""

    async def run(
        self, *command: str, stdin: str = "", seconds: float = TIMEOUT, max_bytes: float = math.inf
    ) -> str:
        return await run(*command, stdin=stdin, seconds=seconds, max_bytes=max_bytes)

    async def query(self, command: Sequence[str], read: Callable[[str], T], seconds: float = TIMEOUT) -> T:
        output = await self.run(*command, seconds=seconds)
        try:
            return await asyncio.to_thread(read, output)
        except ValueError as error:
            raise NoAnswer(f"cannot read the output of {command[0]}: {error}") from None
