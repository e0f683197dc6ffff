"""What runs in a user's job. Every start pays for this package's imports, so they are all late.

Queued and running jobs reach what lies directly in this folder, and `lab/` and `share_startup/`, by name or path.
They do so after an upgrade too, so none of it can move.
"""

from typing import Any

__all__ = ["panel"]


def panel() -> Any:
    """A live view of your quota, your waiting jobs and this job's GPUs. `.close()` stops it."""
    from gpudesk_notebook.widget import Panel

    return Panel()


def load_ipython_extension(shell: Any) -> None:
    def gpudesk(line: str) -> Any:
        """Show the gpudesk panel."""
        return panel()

    shell.register_magic_function(gpudesk, "line")


def _jupyter_server_extension_points() -> list[dict[str, Any]]:
    from gpudesk_notebook.server.extension import NotebookServer

    return [{"module": __name__, "app": NotebookServer}]
