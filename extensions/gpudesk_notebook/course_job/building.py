"""Builds a course's environment, in a folder of its own that the class can read."""

import asyncio
import os
import shlex
import subprocess
from pathlib import Path
from typing import Any

import rattler

from gpudesk.adapters.slurm.course_jobs import Order
from gpudesk.core.errors import Refusal
from gpudesk.core.notebook_image import NotebookImage
from gpudesk.features.environments.kernels import NEEDED, OLDEST_PYTHON, Environment
from gpudesk_notebook.course_job import layered_venv
from gpudesk_notebook.job import job_folder, temporary
from gpudesk_notebook.kernels import default_python

# Without a driver on the building node, conda would choose the builds that use no GPU.
ASSUMED_CUDA = "12.8"
TRY_KERNEL = (
    f"import sys; assert sys.version_info >= {OLDEST_PYTHON}, 'Python is older than 3.10'; "
    "import ipykernel.kernelapp, ipywidgets"
)


def build(order: Order) -> dict[str, Any]:
    wish = order.details
    environment = Environment(Path(wish["folder"]))
    os.umask(0o022)
    for other in environment.folder.parent.iterdir():
        if str(other) not in wish["keep"]:
            temporary.remove(other)
    default_python.choose(NotebookImage.of(order.image), {})
    try:
        if conda := wish["conda"]:
            asyncio.run(_install_from_conda(environment.folder, **conda))
        else:
            source = Path(layered_venv.__file__).read_text()
            _run("A venv cannot be made.", ["python3", "-I", "-c", source, str(environment.folder)])
        python = environment.activated([str(environment.python), "-I"])
        if wish["requirements"].strip():
            (listed := job_folder.path("requirements.txt")).write_text(wish["requirements"])
            pip = ["-m", "pip", "install", "--no-cache-dir", "--no-input", "--disable-pip-version-check"]
            _run("pip could not install these.", [*python, *pip, "--progress-bar=off", "-r", str(listed)])
        _run("With these packages, no kernel starts.", [*python, "-c", TRY_KERNEL])
    except BaseException:
        temporary.remove(environment.folder)
        raise
    print("The environment is built.")
    return {}


def _run(failure: str, command: list[str]) -> None:
    """In the course's image, if it has one."""
    if subprocess.call(default_python.command(*command), cwd=job_folder.path(), stdin=subprocess.DEVNULL):
        raise Refusal(failure, "The log says why.")


async def _install_from_conda(
    folder: Path, channels: list[str], packages: list[str], variables: dict[str, str]
) -> None:
    os.environ["RATTLER_CACHE_DIR"] = str(job_folder.path("conda"))
    machine = [one.into_generic() for one in rattler.VirtualPackage.detect()]
    if not any(one.name.normalized == "__cuda" for one in machine):
        cuda = rattler.PackageName("__cuda"), rattler.Version(ASSUMED_CUDA), rattler.BuildString("0")
        machine.append(rattler.GenericVirtualPackage(*cuda))
    # The building node's processor may be newer than the others'.
    machine = [one for one in machine if one.name.normalized != "__archspec"]
    print(f"Choosing the packages from {', '.join(channels)}.", flush=True)
    try:
        specs = [rattler.MatchSpec(one) for one in (*packages, "pip", *NEEDED.values())]
        records = await rattler.solve(channels, specs, virtual_packages=machine)
        print(*sorted(f"{one.name.source} {one.version}" for one in records), sep=", ", flush=True)
        await rattler.install(records, folder, execute_link_scripts=True, show_progress=False)
    except Exception as error:  # Rattler's have no common base.
        print(error, flush=True)
        raise Refusal("conda's packages could not be installed.", "The log says why.") from None
    script = folder / "etc/conda/activate.d/variables.sh"
    script.parent.mkdir(parents=True, exist_ok=True)
    script.write_text("".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items()))
