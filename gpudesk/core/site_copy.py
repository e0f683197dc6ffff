"""Where users keep the site's public part, which their commands need on the nodes. Those have no site file.

The worker publishes it in the shared folder, and the hub gives it to each notebook. Jobs import this module.
"""

import contextlib
import os
import pwd
from pathlib import Path

from gpudesk.core.files import replacing

NAME = "site.json"
IN_HOME = Path(".gpudesk", NAME)


def own_copies() -> list[Path]:
    """Where a user may have one: that of this notebook, then that of their latest."""
    in_job = os.environ.get("GPUDESK_JOB_FOLDER")
    found = [Path(in_job, NAME)] if in_job else []
    with contextlib.suppress(KeyError):
        found.append(pwd.getpwuid(os.getuid()).pw_dir / IN_HOME)
    return found


def keep_in_home(text: str) -> None:
    """For the user's batch jobs and logins. With a full home, those have the published copy."""
    with contextlib.suppress(OSError), replacing(Path.home() / IN_HOME) as draft:
        draft.write_text(text)
