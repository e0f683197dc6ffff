"""`gpudesk kernel` and `gpudesk packages`"""

import os
from pathlib import Path
from typing import Annotated

import typer

from gpudesk.core.course_environment import course_of_notebook
from gpudesk.core.errors import Refusal
from gpudesk.core.notebook_image import NO_IMAGE, image_of_notebook
from gpudesk.features.environments import kernels, user_packages

kernel = typer.Typer(help="Your own venvs and conda environments as notebook kernels.", no_args_is_help=True)
packages = typer.Typer(help="What you have added to the default Python with pip.", no_args_is_help=True)


@kernel.command()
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


@kernel.command("list")
def list_kernels() -> None:
    """Show the environments that you have added."""
    if not (added := kernels.added()):
        print("You have added none. See `gpudesk kernel add --help`.")
    for name, environment in added.items():
        print(f"{name}: {environment.folder}{'' if environment.python.exists() else ', which is gone'}")


@kernel.command()
def remove(name: str) -> None:
    """Take a kernel out of the launcher. Its environment stays."""
    kernels.remove(name)
    print(f"The kernel {name} is removed. Its environment is still there.")


@packages.command("list")
def list_packages() -> None:
    """Show your packages, for the cluster's Python and for each image and course environment."""
    names = sorted(folder.name for folder in (Path.home() / user_packages.ROOT).glob("*"))
    lines = [f"{name}: {', '.join(found)}" for name in names if (found := user_packages.installed(name))]
    print("\n".join(lines) or "You have added none. In a notebook, `pip install NAME` adds one.")


@packages.command()
def reset(
    image: Annotated[
        str | None, typer.Option(help=f'An image, or "{NO_IMAGE}". Default: this notebook\'s.')
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
) -> None:
    """Remove every package that you have added to one Python. Your other files stay."""
    course = course_of_notebook() if image is None else ""
    image = image_of_notebook() if image is None else "" if image == NO_IMAGE else image
    name = user_packages.name_for(image, course)
    python = f"the course {course}" if course else f"the image {image}" if image else "the cluster's Python"
    if "/" in name or not user_packages.venvs(name):
        print(f"You have added nothing to {python}.")
        return
    print(f"This removes from {python}: {', '.join(user_packages.installed(name)) or 'any stray files'}.")
    if not yes:
        typer.confirm("Go on?", abort=True)
    try:
        user_packages.reset(name)
    except OSError as error:
        raise Refusal(
            f"Cannot remove {error.filename}: {error.strerror}.", "Shut your kernels down, and try again."
        ) from None
    print("They are removed. Restart your kernels.")
