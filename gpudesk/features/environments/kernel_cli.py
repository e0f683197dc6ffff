"""`gpudesk kernel`"""

import os
from typing import Annotated

import typer

from gpudesk.core.errors import Refusal
from gpudesk.features.environments import kernels

app = typer.Typer(help="Your own venvs and conda environments as notebook kernels.", no_args_is_help=True)


@app.command()
def add(
    environment: Annotated[
        str | None, typer.Argument(help="Its folder, or its name in conda. Default: the active one.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="The kernel's name. Default: the folder's.")] = None,
) -> None:
    """Make an environment a kernel. Installs ipykernel and ipywidgets in it, if it lacks them."""
    if not (chosen := environment or os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")):
        raise Refusal("No environment is active.", "Give one: `gpudesk kernel add FOLDER`.")
    found = kernels.find(chosen)
    name = name or found.default_name
    kernels.add(found, name)
    print(f'"Python ({name})" is in the launcher once you reload JupyterLab.')


@app.command("list")
def list_kernels() -> None:
    """Show the environments that you have added."""
    if not (added := kernels.added()):
        print("You have added none. See `gpudesk kernel add --help`.")
    for name, environment in added.items():
        print(f"{name}: {environment.folder}{'' if environment.python.exists() else ', which is gone'}")


@app.command()
def remove(name: str) -> None:
    """Take a kernel out of the launcher. Its environment stays."""
    kernels.remove(name)
    print(f"The kernel {name} is removed. Its environment is still there.")
