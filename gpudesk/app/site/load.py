"""Reads a site file."""

import codecs
import os
import re
import tomllib
from pathlib import Path

from pydantic import ValidationError

from gpudesk.app.site.model import Site
from gpudesk.app.site.on_nodes import public_site
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.mistakes import meaning_mistakes
from gpudesk.core.settings.shape_mistakes import shape_mistakes
from gpudesk.core.settings.values import suggest

BUNDLED = Path(__file__).parent / "bundled"
DEFAULT = Path("/etc/gpudesk/site.toml")
MAX_BYTES = 1_000_000


def site_path(name: str | None = None) -> Path:
    """The file for a bundled site's name or a path. With none: $GPUDESK_SITE, then the default path."""
    name = name or os.environ.get("GPUDESK_SITE") or str(DEFAULT)
    bundled = {path.stem: path for path in sorted(BUNDLED.glob("*.toml"))}
    if name in bundled:
        return bundled[name].resolve()
    if not os.path.isfile(name):  # noqa: PTH113 - Path.is_file raises for a name that is too long
        raise Refusal(
            f"There is no site file {name}.",
            f"Set GPUDESK_SITE to the path of one, or to the name of a bundled site. {suggest(name, bundled)}",
        )
    return Path(name)


def load_site(name: str | None = None, on_nodes: bool = False) -> Site:
    """`on_nodes` is for the commands that need only the site's public part."""
    name = name or os.environ.get("GPUDESK_SITE")
    if name.endswith(".json") if name else not os.path.lexists(DEFAULT):
        if (copy := public_site(name)) and on_nodes:
            return copy
        if copy:
            raise Refusal("This command needs the hub's machine.", f"Run it on {copy.hub.host}.")
        if on_nodes:
            raise Refusal(
                f"This machine has no site file, and {name or 'the shared folder /data'} has no copy of it.",
                "Start a notebook once, or set GPUDESK_SITE to .gpudesk/published.json in the site's shared folder.",
            )
    path = site_path(name)
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Refusal(f"{path}: {error.strerror}.", "Make the file readable for this account.") from None
    if len(content) > MAX_BYTES:
        raise Refusal(f"{path}: A site file may have 1 MB at most.", "Check that this is the right file.")
    # A few accents are too little to tell one legacy encoding from another, so none is guessed.
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return read_site(content.decode("utf-16" if is_utf16 else "utf-8-sig"), path)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Refusal(f"{path}: Line {line} is not UTF-8.", "Save the site file as UTF-8 text.") from None


def read_site(text: str, path: Path) -> Site:
    try:
        site = Site.model_validate(tomllib.loads(text))
        mistakes = meaning_mistakes(site)
    except tomllib.TOMLDecodeError as error:
        next_step = 'Mend that line: text goes in straight quotes ("), and each key stands once.'
        at = re.search(r"at line (\d+)", str(error))
        # repr shows a no-break space, and whatever else came along with pasted text.
        line = text.split("\n")[int(at[1]) - 1].rstrip("\r")[:200] if at else ""
        raise Refusal(
            f"{path}: This is not valid TOML. {error}{f': {line!r}' if line else ''}.", next_step
        ) from None
    except ValidationError as error:
        mistakes = list(shape_mistakes(Site, error))
    if mistakes:
        listed = "\n".join(f"{path}: {mistake}" for mistake in mistakes)
        raise Refusal(f"{listed}\n", "Mend the file, then try it with `gpudesk site check`.")
    return site
