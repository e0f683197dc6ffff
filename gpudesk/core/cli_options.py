"""What several commands share: options, the site, and tables."""

import getpass
import sys
from collections.abc import Iterable
from typing import Annotated, TypeVar

import typer
from rich.console import Console
from rich.table import Column, Table

from gpudesk.core.settings.site import BaseSite

SiteT = TypeVar("SiteT", bound=BaseSite)
LOG_FORMAT = "[%(levelname).1s %(asctime)s] %(message)s"
SiteOption = Annotated[
    str | None,
    typer.Option(
        "--site", help="A bundled site's name or a site file. Default: $GPUDESK_SITE, /etc/gpudesk/site.toml."
    ),
]
SiteArgument = Annotated[str | None, typer.Argument(help="A bundled site's name or a site file.")]
AdminOption = Annotated[str, typer.Option(help="A FreeIPA administrator, whose password is asked for.")]


def password_of(name: str) -> str:
    return (
        getpass.getpass(f"Password of {name}: ") if sys.stdin.isatty() else sys.stdin.readline().rstrip("\n")
    )


def site_of(context: typer.Context, name: str | None, kind: type[SiteT], on_nodes: bool = False) -> SiteT:
    """The command line's root hands every command its way to load a site. `on_nodes`: the public part will do."""
    return kind.of(context.obj(name, on_nodes))


def print_table(labels: list[str], rows: Iterable[tuple[str | int | None, ...]]) -> None:
    table = Table(*(Column(label, overflow="fold") for label in labels), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(str(cell or "") for cell in row))
    # The reader has already removed control characters.
    Console(markup=False, emoji=False, highlight=False).print(table)
