"""`gpudesk init`"""

import os
from pathlib import Path
from typing import Annotated

import typer

from gpudesk.app.site.load import DEFAULT, read_site
from gpudesk.core.errors import Refusal

app = typer.Typer()


@app.command()
def init(
    file: Annotated[Path, typer.Argument(help="The site file to write. It must not exist yet.")] = DEFAULT,
    group: Annotated[
        list[str] | None,
        typer.Option(help="A FreeIPA group to let in. Repeat it for more. Default: those of Slurm's users."),
    ] = None,
    admin_group: Annotated[
        list[str] | None,
        typer.Option(help="A FreeIPA group of the hub's admins. Default: gpudesk-admins, or else admins."),
    ] = None,
    parent_account: Annotated[
        str | None,
        typer.Option(help="An account of Slurm's below which gpudesk may keep courses and GPU hours."),
    ] = None,
    public_url: Annotated[str | None, typer.Option(help="Where users reach the hub.")] = None,
    certificate: Annotated[Path | None, typer.Option(help="The PEM certificate for that address.")] = None,
    key: Annotated[Path | None, typer.Option(help="The certificate's key.")] = None,
    from_jupyterhub_config: Annotated[
        Path | None,
        typer.Option(
            help="A jupyterhub_config.py with batchspawner, to convert. It is run, with your rights."
        ),
    ] = None,
) -> None:
    """Write a first site file from the running Slurm and FreeIPA. Neither is changed."""
    from gpudesk.app.init.site_file import Options, draft_site_file

    if os.path.lexists(file):
        raise Refusal(f"{file} exists already.", "Name another file, like `gpudesk init new.toml`.")
    options = Options(
        group or [], admin_group or [], public_url, certificate, key, from_jupyterhub_config, parent_account
    )
    draft = draft_site_file(options)
    text = draft.text()
    try:
        site = read_site(text, file)
    except Refusal as refusal:
        raise Refusal(refusal.cause, "Nothing was written. Check this command's options.") from None
    _write_new(file, text)
    print(f"Wrote {file}, for {len(site.nodes)} of Slurm's nodes.")
    for section in ("partitions", "gpus", "profiles", "groups"):
        print(f"  {section}: {', '.join(getattr(site, section)) or 'none'}")
    for heading, notes in draft.notes.items():
        print(f"\n{heading}:", *(f"  - {note}" for note in notes), sep="\n")


def _write_new(file: Path, text: str) -> None:
    # Every user reads the file, and it holds no secret.
    os.umask(0o022)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("x", encoding="utf-8") as opened:
            opened.write(text)
    except OSError as error:
        raise Refusal(
            f"Cannot write {file}: {error.strerror}.", "Run this as root, or name another file."
        ) from None
