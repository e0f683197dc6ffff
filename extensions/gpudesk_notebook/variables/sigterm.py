"""Lets a kernel outlive the SIGTERM that Slurm sends to all of a job, so that it can still be saved."""

from __future__ import annotations

import os
import signal
import threading
import time

from gpudesk_notebook.variables.notebook_file import NotebookFile

WAIT_SECONDS = 3
STAY, GO = "stay", "go"


def ask_the_server_first(file: NotebookFile) -> None:
    """From anyone but Slurm the server has no such signal, says nothing, and the kernel ends."""
    masks = threading.local()

    def on_signal(number: int, _: object) -> None:
        deadline = time.monotonic() + WAIT_SECONDS
        while time.monotonic() < deadline and file.get("sigterm") != GO:
            if file.get("sigterm") == STAY:
                return
            time.sleep(0.02)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    def before_fork() -> None:
        """A child that is ended at once would lose a signal that came before its handler was reset."""
        masks.before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])

    def unblock() -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, masks.before)

    def in_child() -> None:
        if signal.getsignal(signal.SIGTERM) is on_signal:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        unblock()

    if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, on_signal)
        os.register_at_fork(before=before_fork, after_in_parent=unblock, after_in_child=in_child)
