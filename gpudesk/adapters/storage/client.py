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
from gpudesk.adapters.storage.orders import Order, as_json
from gpudesk.adapters.storage.requests import REFUSED, TIMEOUT, Request
from gpudesk.core.errors import Refusal, Unavailable

HELPER = str(Path(sys.executable).with_name("gpudesk-storage"))


class HelperFailed(Unavailable):
    def __init__(self, detail: str) -> None:
        super().__init__(
            f"The storage helper failed ({detail}).",
            "Ask the administrator to check the worker's sudo rule and the file server.",
        )
        self.detail = detail


def sudo_rule(worker_account: str) -> str:
    return sudo.rule(worker_account, "root", HELPER)


class StorageHelper:
    async def ensure(self, requests: Sequence[Request]) -> list[str | None]:
        """For each request, its problem in plain words, or None once it is in order."""
        return [str(refusal) if refusal else None for refusal in await self.refusals(requests)]

    async def refusals(self, requests: Sequence[Request]) -> list[Refusal | None]:
        if not requests:
            return []
        problems = json.loads(await self.call(as_json(Order("ensure", tuple(requests)))))
        return [problem and Refusal(*problem) for problem in problems]

    async def usage(self) -> dict[str, list[int]]:
        """By uid, of those whose home has a quota: the bytes used, and the limit."""
        return dict(json.loads(await self.call({"action": "usage"})))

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
            raise HelperFailed(f"{command[0]}: {error.strerror}") from None
        try:
            async with asyncio.timeout(TIMEOUT):
                output, errors = await process.communicate(json.dumps(order).encode())
        except TimeoutError:
            raise HelperFailed(f"it took more than {TIMEOUT} s") from None
        finally:
            if process.returncode is None:
                # sudo passes this signal on, which it cannot do with SIGKILL.
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    process.terminate()
        last_line = errors.decode(errors="replace").strip().rpartition("\n")[2]
        if process.returncode == REFUSED:
            raise Refusal(*json.loads(last_line))
        if process.returncode:
            raise HelperFailed(last_line[-300:] or f"exit code {process.returncode}")
        return output
