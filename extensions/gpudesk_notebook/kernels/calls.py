"""Asks a Python kernel to save or load its variables."""

import ast
import asyncio
import contextlib
import json
import os
import queue
import time
from typing import Any

ANSWER = "__import__('gpudesk_notebook.variables.session', fromlist=['answer']).answer({!r}, {!r})"
BEGIN_SECONDS = 10
POLL_SECONDS = 0.5
SETTLE_SECONDS = 0.3


class NoAnswer(Exception):
    pass


def separate_client(kernel: Any) -> Any:
    """With the server's own session, the kernel would take this socket for the browser's."""
    client = kernel.client()
    client.session = client.session.clone()
    client.session.session = os.urandom(16).hex()
    return client


async def interrupt(kernel: Any) -> None:
    """A cell only once: it may have caught that in order to write a file."""
    if kernel.execution_state == "busy" and not kernel.was_interrupted:
        kernel.was_interrupted = True
        await kernel.interrupt_kernel()


async def call(kernel: Any, method: str, argument: object, interrupts: bool) -> Any:
    """None from a kernel that has not loaded gpudesk's extension."""

    def settled() -> None:
        kernel.own_calls -= 1

    client = separate_client(kernel)
    kernel.own_calls += 1
    try:
        client.kernel_info()
        await _reply(kernel, client, BEGIN_SECONDS, interrupts)
        while True:
            client.execute("", silent=True, user_expressions={"answer": ANSWER.format(method, argument)})
            # After an interrupt, a kernel drops the requests that wait.
            if (content := await _reply(kernel, client, float("inf"), False))["status"] != "aborted":
                break
    finally:
        client.shell_channel.stop()
        # A kernel says that it is idle only after its reply.
        asyncio.get_running_loop().call_later(SETTLE_SECONDS, settled)
    answer = content.get("user_expressions", {}).get("answer", {})
    return (
        json.loads(ast.literal_eval(answer["data"]["text/plain"])) if answer.get("status") == "ok" else None
    )


async def _reply(kernel: Any, client: Any, seconds: float, interrupts: bool) -> Any:
    deadline = time.monotonic() + seconds
    while await kernel.is_alive():
        if interrupts:
            await interrupt(kernel)
        with contextlib.suppress(queue.Empty):
            return (await client.shell_channel.get_msg(timeout=POLL_SECONDS))["content"]
        if time.monotonic() > deadline:
            raise NoAnswer("a cell would not stop" if interrupts else "a cell is running")
    raise NoAnswer("its kernel has died")
