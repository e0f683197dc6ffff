"""Work on a user's file that could take any time, done in a process apart."""

import asyncio
import contextlib
from collections.abc import Sequence


async def output_of(command: Sequence[str], given: bytes, seconds: float) -> bytes:
    """Empty if it fails, or takes longer."""
    process = await asyncio.create_subprocess_exec(
        *command,
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        env={"HOME": "/nonexistent"},
    )
    with contextlib.suppress(TimeoutError):
        output, _ = await asyncio.wait_for(process.communicate(given), seconds)
        return b"" if process.returncode else output
    process.kill()
    await process.wait()
    return b""
