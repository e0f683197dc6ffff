"""Tries an image as a notebook would: a kernel starts in it, and answers."""

import contextlib
import os
import pwd
import queue
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jupyter_client.blocking.client import BlockingKernelClient
from jupyter_client.connect import write_connection_file

from gpudesk.adapters.storage.images import Image
from gpudesk.core.errors import Refusal
from gpudesk.features.images.install import require_apptainer
from gpudesk.features.images.kernel_command import PYTHON_KERNEL, in_image

START_SECONDS = 60
QUESTIONS = {
    "Python": "__import__('platform').python_version()",
    "ipykernel": "__import__('ipykernel').__version__",
    "ipywidgets": "__import__('ipywidgets').__version__",
}


def check(image: Image) -> dict[str, str]:
    """The versions that the kernel reports."""
    require_apptainer()
    with _kernel_in(image) as client:
        reply = client.execute("", user_expressions=QUESTIONS, reply=True, timeout=START_SECONDS)
    answers = reply["content"]["user_expressions"]
    if missing := [name for name in QUESTIONS if answers[name]["status"] != "ok"]:
        raise Refusal(
            f"A kernel starts in {image.name}, but the panel needs {' and '.join(missing)}.",
            "Add that to the image.",
        )
    return {name: answers[name]["data"]["text/plain"].strip("'") for name in QUESTIONS}


@contextlib.contextmanager
def _kernel_in(image: Image) -> Iterator[BlockingKernelClient]:
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as home,
        tempfile.TemporaryFile("w+", errors="replace") as log,
    ):
        connection_file, _ = write_connection_file(
            str(Path(home, "kernel.json")), key=os.urandom(16).hex().encode()
        )
        client = BlockingKernelClient()
        client.load_connection_file(connection_file)
        process = subprocess.Popen(
            [*in_image(image.path, home), *PYTHON_KERNEL, connection_file],
            env={"PATH": os.environ.get("PATH", os.defpath), "HOME": home},
            cwd=home,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            **_without_root(home, connection_file),
        )
        try:
            client.start_channels(hb=False)
            _wait_for_answer(client, process)
            yield client
        except TimeoutError:
            log.seek(0)
            raise Refusal(
                f"{log.read()[-1000:]}No kernel answered in {image.name}.",
                "The image needs python3 with ipykernel, and this machine must let users run Apptainer.",
            ) from None
        finally:
            client.shutdown()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(5)
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            client.stop_channels()


def _without_root(*paths: str) -> dict[str, Any]:
    """Root can run images where users cannot, and should not run an image's code."""
    if os.geteuid():
        return {}
    nobody = pwd.getpwnam("nobody")
    for path in paths:
        os.chown(path, nobody.pw_uid, nobody.pw_gid)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _wait_for_answer(client: BlockingKernelClient, process: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + START_SECONDS
    client.kernel_info()
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(queue.Empty):
            client.get_shell_msg(timeout=0.2)
            return
    raise TimeoutError
