"""`gpudesk image`"""

from pathlib import Path
from typing import Annotated

import typer

from gpudesk.adapters.storage.images import Image, installed
from gpudesk.core.cli_options import SiteOption, site_of
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.site import BaseSite
from gpudesk.core.settings.values import suggest
from gpudesk.features.images import install
from gpudesk.features.images.catalogue import recipes

app = typer.Typer(help="Container images for notebooks' kernels.", no_args_is_help=True)
TitleOption = Annotated[
    str | None, typer.Option(help="What users see. Default: as before, or the catalogue's.")
]
DescriptionOption = Annotated[str | None, typer.Option(help="One sentence on what the image holds.")]


@app.command()
def build(
    context: typer.Context,
    recipe: Annotated[str, typer.Argument(help="A name in the catalogue, or an Apptainer file NAME.def.")],
    title: TitleOption = None,
    description: DescriptionOption = None,
    site: SiteOption = None,
) -> None:
    """Build an image, and make it the current version."""
    _announce(install.build(site_of(context, site, BaseSite), recipe, title, description))


@app.command("import")
def import_image(
    context: typer.Context,
    name: str,
    source: Annotated[str, typer.Argument(help="A .sif file, or an OCI reference that Apptainer takes.")],
    title: TitleOption = None,
    description: DescriptionOption = None,
    site: SiteOption = None,
) -> None:
    """Take in an image that was built elsewhere, and make it the current version."""
    _announce(install.import_image(site_of(context, site, BaseSite), name, source, title, description))


@app.command("list")
def list_images(context: typer.Context, site: SiteOption = None) -> None:
    """Show the installed images, and the catalogue's that are not built."""
    images = installed(site_of(context, site, BaseSite, on_nodes=True))
    for name, image in images.items():
        print(f"{name}: {image.title}, {Path(image.path).stat().st_size / 1e6:.0f} MB, {image.path}")
    for name, recipe in recipes().items():
        if name not in images:
            print(f"{name}: {recipe.title}, not built")


@app.command()
def check(context: typer.Context, name: str, site: SiteOption = None) -> None:
    """Start a kernel in an image, on this machine."""
    # Jupyter's client is slow to import.
    from gpudesk.features.images import kernel_check

    images = installed(site_of(context, site, BaseSite, on_nodes=True))
    if name not in images:
        raise Refusal(
            f"There is no image {name}.",
            suggest(name, images) if images else "Add one with `gpudesk image build`.",
        )
    versions = ", ".join(" ".join(pair) for pair in kernel_check.check(images[name]).items())
    print(f"{name}: a kernel starts, with {versions}.")


def _announce(image: Image) -> None:
    print(f"{image.name} is now {image.path}. Try it with `gpudesk image check {image.name}`.")
