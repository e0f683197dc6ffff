"""What runs in a user's job. Every start pays for this package's imports, so they are all late.

Queued and running jobs reach these by name or path, also after an upgrade, so none of them can move:
- all files directly in this folder, `lab/` and `share_startup/`
- the functions in `variables` that saved states name
- `kernels.default_python`, `tools.terminal`, `tools.gpu_terminal` and `tools.sbatch_wrapper`
- `gpudesk/data/read_only.py` and `gpudesk/features/environments/user_packages.py`
"""

from typing import Any

__all__ = ["panel"]


def panel() -> Any:
    """A live view of your quota, your waiting jobs and this job's GPUs. `.close()` stops it."""
    from gpudesk_notebook import live_panel

    if live_panel.is_wanted():
        return live_panel.LivePanel()
    from gpudesk_notebook.widget import Panel

    return Panel()


def load_ipython_extension(shell: Any) -> None:
    from gpudesk_notebook.variables import session

    def gpudesk(line: str) -> Any:
        """Show the gpudesk panel. `%gpudesk restore ID` loads saved variables."""
        command, _, state_id = line.strip().partition(" ")
        return session.current.load(state_id.strip()) if command == "restore" and session.current else panel()

    shell.register_magic_function(gpudesk, "line")
    session.join(shell)


def _jupyter_server_extension_points() -> list[dict[str, Any]]:
    from gpudesk_notebook.server.extension import NotebookServer

    return [{"module": __name__, "app": NotebookServer}]
