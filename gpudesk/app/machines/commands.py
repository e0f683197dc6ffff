"""Runs one of the system's commands, as a step of an installation or a restore."""

import subprocess

from gpudesk.core.errors import Refusal

AGAIN = "Put that right, and run this again. It goes on from here."


def run(*command: str) -> None:
    try:
        done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    except FileNotFoundError:
        raise Refusal(f"{command[0]} is not on the PATH.", "Install it, and run this again.") from None
    if done.returncode:
        raise Refusal(
            f"`{' '.join(command)}` failed: {(done.stderr or done.stdout).strip()[-1000:]}\n", AGAIN
        )
