"""`gpudesk backup` and `gpudesk restore`"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from gpudesk.app.site import site_path
from gpudesk.app.site.load import BUNDLED, DEFAULT
from gpudesk.core.cli_options import SiteOption
from gpudesk.core.errors import Refusal

app = typer.Typer()


@app.command()
def backup(
    to: Annotated[Path, typer.Argument(help="A new file, or a folder for a file with the date in its name.")],
    site: SiteOption = None,
) -> None:
    """As root: save the site file, both databases and the secrets in one file. The services may run."""
    # Imported here because SQLAlchemy would slow every other command down.
    from gpudesk.app.backup.saving import back_up

    with _file_errors("No backup was made."):
        written, missing = back_up(site_path(site), to)
    for path in missing:
        print(f"The site file names {path}, which does not exist and is not in the backup.", file=sys.stderr)
    print(written)


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="What `gpudesk backup` wrote.")],
    check: Annotated[bool, typer.Option("--check", help="Only test the file, and change nothing.")] = False,
    keep_site: Annotated[
        bool,
        typer.Option("--keep-site", help="Keep this machine's site file, and the secrets that it names."),
    ] = False,
    site: Annotated[
        str, typer.Option("--site", envvar="GPUDESK_SITE", help="Where the site file belongs.")
    ] = str(DEFAULT),
) -> None:
    """As root, with the services stopped: put a backup in place. What it replaces is kept."""
    from gpudesk.app.backup import restoring

    if check:
        with _file_errors("Nothing was changed."):
            manifest = restoring.check(file)
        print(f"{file} is whole: the site {manifest.site} as of {manifest.made_at:%Y-%m-%d %H:%M} UTC.")
        return
    if not keep_site and os.sep not in site and (BUNDLED / f"{site}.toml").exists():
        raise Refusal(f"The site {site} is part of gpudesk.", "Add --keep-site, or give a path with --site.")
    site_file = site_path(site) if keep_site else Path(site).absolute()
    with _file_errors("Nothing was changed."):
        manifest, kept = restoring.restore(file, site_file, keep_site)
    print(f"Restored the site {manifest.site} as of {manifest.made_at:%Y-%m-%d %H:%M} UTC.")
    for path in kept:
        print(f"Kept what was there as {path}", flush=True)
    # A command of its own, since the core imports nothing from the hub.
    if subprocess.run([sys.argv[0], "hub", "prepare", "--site", site_file]).returncode:
        raise Refusal("`gpudesk hub prepare` failed.", "Mend that and run it again, then start the services.")
    print("Now start the proxy, the hub, the portal and the worker.")


@contextmanager
def _file_errors(outcome: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        raise Refusal(f"{where}{error.strerror or error}.", f"{outcome} Mend that, and try again.") from None
