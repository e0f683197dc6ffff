"""What runs in the hub's process: login, launch and queue pages, and the spawner."""

import os
import sys
from pathlib import Path
from typing import Any

__all__ = ["configure"]


def configure(c: Any) -> None:
    """Set a JupyterHub configuration up for the site that GPUDESK_SITE names."""
    # Imported late, so that the `gpudesk` command does not pay for JupyterHub.
    from gpudesk.app.site import load_site
    from gpudesk.core.errors import Refusal
    from gpudesk.runtime.adapters import Adapters
    from gpudesk_spawner.config import configure_hub

    # JupyterHub's migration runs `alembic` from the PATH.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    try:
        configure_hub(c, load_site(), Adapters())
    except Refusal as refusal:
        print(refusal, file=sys.stderr, flush=True)
        # JupyterHub would bury any exception, SystemExit too, under a traceback.
        os._exit(1)
