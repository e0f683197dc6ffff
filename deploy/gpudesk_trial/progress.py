"""Shows the set-up stage by stage, and sends what its commands print to a log."""

import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console

from gpudesk.core.errors import Refusal
from gpudesk_trial.layout import LOGS

console = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)
LOG = LOGS / "setup.log"


@contextmanager
def stage(title: str) -> Iterator[None]:
    started = time.monotonic()
    if not console.is_terminal:
        console.print(f"... {title}")
    with console.status(title):
        yield
    console.print(f"ok  {title} ({time.monotonic() - started:.0f} s)")


def run(
    command: Sequence[str | Path], *, env: Mapping[str, str] | None = None, stdin: str = "", what: str
) -> None:
    """Run a set-up command. A failure shows the end of its output."""
    LOGS.mkdir(parents=True, exist_ok=True)
    with LOG.open("a+", errors="replace") as log:
        print(f"\n$ {what}", file=log, flush=True)
        start = log.tell()
        code = subprocess.run(command, env=env, input=stdin.encode(), stdout=log, stderr=log).returncode
        if code:
            log.seek(start)
            tail = "".join(log.readlines()[-25:])
            raise Refusal(
                f"{tail}\n`{what}` failed with exit code {code}.",
                f"The whole output is in {LOG}. Mend the cause and run the command again: "
                "finished stages are kept.",
            )
