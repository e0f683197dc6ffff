"""Grades one submission. Only its kernel is in the sandbox, so the scores and the solution are out of its reach."""

import contextlib
import fnmatch
import json
import os
import tempfile
from pathlib import Path, PurePosixPath
from typing import Any

from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager

from gpudesk.adapters.slurm import home_files
from gpudesk.adapters.slurm.course_jobs import NOTEBOOKS, Order
from gpudesk.core.errors import Refusal
from gpudesk.core.notebook_image import NotebookImage
from gpudesk.features.courses import bundles
from gpudesk.features.courses.assignments import own_folder
from gpudesk.features.courses.autograder import notebooks as autograder
from gpudesk.features.courses.autograder.notebooks import Score
from gpudesk_notebook.course_job.sandbox import HOME, Limits, Sandbox
from gpudesk_notebook.home import shared_folders
from gpudesk_notebook.job import gpu_share, job_folder
from gpudesk_notebook.kernels import default_python

# Below Slurm's own limit, which may end the whole job without a result.
PART_OF_MEMORY = 0.9
KERNEL_LOG = "kernel.log"


class SandboxedKernel(AsyncKernelManager):
    def __init__(self, sandbox: Sandbox, folder: Path, spec: dict[str, Any]) -> None:
        # A new one for each kernel, as the last has had the run of its own.
        self._sockets, self._sandbox, self._folder = Path(tempfile.mkdtemp(prefix="k")), sandbox, folder
        super().__init__(
            transport="ipc", ip=f"{self._sockets}/s", connection_file=f"{self._sockets}/kernel.json"
        )
        # A signal would end the sandbox, and not the cell.
        self._kernel_spec = KernelSpec(**spec | {"interrupt_mode": "message"})

    def format_kernel_cmd(self, extra_arguments: list[str] | None = None) -> list[str]:
        command = [
            word for word in super().format_kernel_cmd(extra_arguments) if word != default_python.MAGIC
        ]
        return self._sandbox.command(command, self._folder, self._sockets)

    async def _async_launch_kernel(self, kernel_cmd: list[str], **settings: Any) -> None:
        # The job's own log lies in its owner's home, which the submission could fill.
        with (self._sockets.parent / KERNEL_LOG).open("ab") as log:
            await super()._async_launch_kernel(kernel_cmd, **settings, stdout=log, stderr=log)


def grade(folder: Path, order: Order) -> dict[str, Any]:
    wish, private = order.details, job_folder.path().parent
    given, handed_in = (bundles.unpack((folder / name).read_bytes()) for name in ("source", "submission"))
    sources = autograder.sources_in(given)
    specs = _kernels(order)
    readable = [
        *wish["data"].values(),
        *wish["links"].values(),
        wish["environment"],
        (order.image or {}).get("path"),
    ]
    sandbox = Sandbox(
        private / "sandbox", filter(None, readable), [*wish["closed"], str(Path.home())], wish["material"]
    )
    below_home = own_folder.ROOT / wish["assignment"]
    remarks = _lay_out(sandbox.home / below_home, given, handed_in, wish["own_files"])
    (sandbox.home / shared_folders.MADE).parent.mkdir()
    shared_folders.link(sandbox.home, wish["links"] | wish["course_link"])
    sandbox.require_working(default_python.command("true"))

    scores: list[Score] = []
    executed: dict[str, Any] = {}
    seconds = 60 * wish["minutes"]
    with Limits(seconds, PART_OF_MEMORY * wish["memory_gb"] * 2**30, private) as limits:
        for source in sources:
            if source.kernel not in specs and source.language != "python":
                raise Refusal(f"The course has no kernel {source.kernel}.", "Choose an image that has it.")
            spec = specs.get(source.kernel, specs["python3"])
            kernel = SandboxedKernel(sandbox, HOME / below_home / PurePosixPath(source.path).parent, spec)
            outcome = autograder.grade(source, handed_in.get(source.path), kernel, private, seconds // 2)
            scores += outcome.scores
            remarks += [] if limits.exceeded else outcome.remarks
            executed |= {source.path: outcome.notebook} if outcome.notebook else {}
    print(home_files.tail(private / KERNEL_LOG))
    (folder / NOTEBOOKS).write_bytes(_packed(executed))
    return {"scores": scores, "remarks": [*filter(None, [limits.exceeded]), *remarks]}


def _kernels(order: Order) -> dict[str, dict[str, Any]]:
    """Those that a student's notebook has."""
    wish = order.details
    if wish["share"]:
        os.environ.update(gpu_share.defaults(**wish["share"]))
    if gone := default_python.choose(NotebookImage.of(order.image), wish["data"], wish["environment"]):
        raise Refusal(gone, "")
    default_python.offer_kernels()
    os.environ["NBGRADER_EXECUTION"] = "autograde"
    files = job_folder.path("jupyter/kernels").glob("*/kernel.json")
    return {file.parent.name: json.loads(file.read_text()) for file in files}


def _lay_out(folder: Path, given: bundles.Files, handed_in: bundles.Files, own: list[str]) -> list[str]:
    """As in nbgrader, the assignment's other files are put back, since its tests may rely on them."""
    fixed = {
        path: content
        for path, content in given.items()
        if not path.endswith(".ipynb")
        and not (path in handed_in and any(fnmatch.fnmatch(path, one) for one in own))
    }
    folder.mkdir(parents=True)
    for path in given:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
    for path, content in (handed_in | fixed).items():
        with contextlib.suppress(IsADirectoryError, NotADirectoryError, FileExistsError):
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)
    changed = [path for path, content in fixed.items() if handed_in.get(path, content) != content]
    return [
        f"It was run with the assignment's own {', '.join(changed[:5])}, which they have changed."
    ] * bool(changed)


def _packed(notebooks: dict[str, Any]) -> bytes:
    def pack() -> bytes:
        return bundles.pack({path: json.dumps(one).encode() for path, one in notebooks.items()})

    with contextlib.suppress(Refusal):
        return pack()
    for cell in (cell for one in notebooks.values() for cell in one.cells if "outputs" in cell):
        cell.outputs = [output for output in cell.outputs if len(json.dumps(output)) < 10_000][-5:]
    with contextlib.suppress(Refusal):
        return pack()
    return b""
