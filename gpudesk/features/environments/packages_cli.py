"""`gpudesk packages`"""

from pathlib import Path
from typing import Annotated

import typer

from gpudesk.core.errors import Refusal
from gpudesk.core.notebook_image import NO_IMAGE, image_of_notebook
from gpudesk.features.environments import user_packages

app = typer.Typer(help="What you have added to the default Python with pip.", no_args_is_help=True)


@app.command("list")
def list_packages() -> None:
    """Show your packages, for the cluster's Python and for each image."""
    names = sorted(folder.name for folder in (Path.home() / user_packages.ROOT).glob("*"))
    lines = [f"{name}: {', '.join(found)}" for name in names if (found := user_packages.installed(name))]
    print("\n".join(lines) or "You have added none. In a notebook, `pip install NAME` adds one.")


@app.command()
def reset(
    image: Annotated[
        str | None, typer.Option(help=f'An image, or "{NO_IMAGE}". Default: this notebook\'s.')
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
) -> None:
    """Remove every package that you have added to one Python. Your other files stay."""
    image = image_of_notebook() if image is None else "" if image == NO_IMAGE else image
    name, python = user_packages.name_for(image), f"the image {image}" if image else "the cluster's Python"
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
