"""The worker's side of the storage helper."""

import asyncio
import contextlib
import json
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from gpudesk.adapters import sudo
from gpudesk.adapters.storage.requests import Request
from gpudesk.core.errors import Refusal, Unavailable

HELPER = str(Path(sys.executable).with_name("gpudesk-storage"))
TIMEOUT = 600
REFUSED = 3
"""The helper's exit code when its last line on standard error is a cause and a next step, in JSON."""


def sudo_rule(worker_account: str) -> str:
    return sudo.rule(worker_account, "root", HELPER)


class StorageHelper:
    async def ensure(self, requests: Sequence[Request]) -> list[str | None]:
        """For each request, its problem in plain words, or None once it is in order."""
        if not requests:
            return []
        order = {"action": "ensure", "requests": [[type(request).__name__, request] for request in requests]}
        return list(json.loads(await self.call(order)))

    async def pack_hand_ins(self, course: str, target: Path) -> None:
        """Write the course's hand-ins as a zip file with mode 600. The file appears whole or not at all."""
        descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
        try:
            await self.call({"action": "pack", "course": course}, stdout=descriptor)
            await asyncio.to_thread(os.replace, draft, target)
        finally:
            os.close(descriptor)
            await asyncio.to_thread(Path(draft).unlink, missing_ok=True)

    async def call(self, order: object, stdout: int = asyncio.subprocess.PIPE) -> bytes:
        command = ["sudo", "--non-interactive", HELPER] if os.geteuid() else [HELPER]
        try:
            process = await asyncio.create_subprocess_exec(
                *command,
                env={"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C.UTF-8"},
                stdin=asyncio.subprocess.PIPE,
                stdout=stdout,
                stderr=asyncio.subprocess.PIPE,
            )
        except OSError as error:
            raise _no_answer(f"{command[0]}: {error.strerror}") from None
        try:
            async with asyncio.timeout(TIMEOUT):
                output, errors = await process.communicate(json.dumps(order).encode())
        except TimeoutError:
            raise _no_answer(f"it took more than {TIMEOUT} s") from None
        finally:
            if process.returncode is None:
                # sudo passes this signal on, which it cannot do with SIGKILL.
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    process.terminate()
        last_line = errors.decode(errors="replace").strip().rpartition("\n")[2]
        if process.returncode == REFUSED:
            raise Refusal(*json.loads(last_line))
        if process.returncode:
            raise _no_answer(last_line[-300:] or f"exit code {process.returncode}")
        return output


def _no_answer(detail: str) -> Unavailable:
    return Unavailable(
        f"The storage helper failed ({detail}).",
        "Ask the administrator to check the worker's sudo rule and the file server.",
    )
