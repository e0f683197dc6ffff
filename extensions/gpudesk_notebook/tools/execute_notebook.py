"""Runs a notebook's cells in a batch job. The result is a copy, so the original may stay open in JupyterLab."""

import re
import sys
from pathlib import Path
from typing import Any

import nbformat
from jupyter_client.kernelspec import NoSuchKernel
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError

from gpudesk.core.files import replacing
from gpudesk_notebook.job import job_folder
from gpudesk_notebook.kernels import default_python

COLOURS = re.compile(r"\x1b\[[0-9;]*m")
START_SECONDS = 300


class Client(NotebookClient):
    def output(self, outs: Any, msg: dict[str, Any], display_id: str | None, cell_index: int) -> Any:
        content = msg["content"]
        lines = content.get("traceback") or [content.get("data", {}).get("text/plain")]
        text = content.get("text") or "".join(f"{line}\n" for line in lines if line)
        print(COLOURS.sub("", text), end="", flush=True)
        return super().output(outs, msg, display_id, cell_index)


def execute(source: Path, submitted: Path, number: str) -> int:
    """`submitted` is the source as it was then."""
    copy = source.with_suffix(f".{number}.ipynb")
    try:
        notebook = nbformat.read(submitted if submitted.exists() else source, as_version=4)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, AttributeError, nbformat.ValidationError) as error:
        sys.exit(f"gpudesk: {source} cannot be read as a notebook: {error}")

    def save(**_: object) -> None:
        """After each cell, so that a run that is cut off leaves what it has."""
        try:
            with replacing(copy) as draft:
                nbformat.write(notebook, draft)  # type: ignore[no-untyped-call]
        except OSError as error:
            sys.exit(
                f"gpudesk: Cannot write {copy}: {error.strerror}. Copy the notebook to a folder of yours."
            )

    kernel = notebook.metadata.get("kernelspec", {}).get("name", "")
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
    save()
    client = Client(
        notebook,
        kernel_name="python3" if kernel == default_python.WITHOUT_GPU else "",
        timeout=None,
        startup_timeout=START_SECONDS,
        on_cell_executed=save,
        resources={"metadata": {"path": str(source.parent)}},
    )
    # An image sees the job's folder. Over TCP, anyone on the node could read the kernel's output.
    manager = client.create_kernel_manager()
    manager.transport, manager.ip = "ipc", str(job_folder.path("kernel"))
    manager.connection_file = str(job_folder.path("kernel.json"))
    try:
        client.execute(cleanup_kc=True)
    except CellExecutionError:
        return 1
    except NoSuchKernel as error:
        sys.exit(f"gpudesk: There is no kernel {error.name}. Name the notebook's image with --image.")
    except DeadKernelError:
        sys.exit("gpudesk: The kernel died.")
    finally:
        save()
        print(f"gpudesk: The notebook with its outputs is {copy}.", file=sys.stderr)
    return 0
