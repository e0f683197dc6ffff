"""Finds the site's public part on a machine that has no site file."""

import contextlib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from gpudesk.app.site.model import Site
from gpudesk.core import site_copy
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.site import Storage
from gpudesk.runtime.published import Published, published_in

USUAL_SHARED = Storage().shared


def public_site(name: str | None) -> Site | None:
    """A user's own copy says where the shared folder is. The one published there follows every change."""
    own = next(filter(None, map(_read, [Path(name)] if name else site_copy.own_copies())), {})
    if name and not own:
        return None
    latest = published_in(own.get("storage", {}).get("shared", USUAL_SHARED)).site
    # It may be another hub's.
    found = latest if latest and (not own or own.get("id") == latest.get("id")) else own
    try:
        return Site.model_validate(found) if found else None
    except ValidationError:
        raise Refusal(
            "This machine's gpudesk cannot read the settings that the hub has given out.",
            "Ask the administrator to install the hub's version of gpudesk here.",
        ) from None


def _read(file: Path) -> dict[str, Any]:
    with contextlib.suppress(OSError, ValidationError):
        return Published.model_validate_json(file.read_bytes()).site
    return {}
