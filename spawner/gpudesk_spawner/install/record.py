"""What `gpudesk hub install` remembers for its next run, and for `gpudesk hub uninstall`."""

import contextlib
from typing import Any

from pydantic import BaseModel, ValidationError

from gpudesk.app.site import Site
from gpudesk.app.site.load import DEFAULT
from gpudesk.core.config_files import File
from gpudesk_spawner.install.steps import write

FILE = DEFAULT.with_name("installed.json")


class Record(BaseModel):
    settings: dict[str, Any] = {}
    """Those of the site file that the last whole run put in force."""
    found_accounts: list[str] = []
    """Those in FreeIPA that the first run found ready. They may be another hub's."""

    @property
    def site(self) -> Site | None:
        with contextlib.suppress(ValidationError):
            return Site.model_validate(self.settings)
        return None

    def save(self) -> None:
        write(FILE, File(self.model_dump_json(indent=1)))


def read_record() -> Record:
    with contextlib.suppress(OSError, ValidationError):
        return Record.model_validate_json(FILE.read_bytes())
    return Record()
