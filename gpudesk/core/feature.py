"""What a feature tells the rest of gpudesk about itself."""

import pkgutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Feature:
    """Each part is named as "module:name", and imported only by the process that needs it.

    A leading dot stands for the feature's own package. gpudesk.runtime.hooks has the parts' types.
    """

    package: str
    settings: str = ""
    """A subclass of BaseSite, which adds the feature's tables to the site file."""
    tables: str = ""
    """The module that defines its tables in the database."""
    actions: str = ""
    """What the worker does when it is asked."""
    duties: str = ""
    """What the worker does by itself."""
    checks: str = ""
    """For `gpudesk doctor`."""
    commands: Mapping[str, str] = field(default_factory=dict)
    """Typer apps by their name after `gpudesk`. The commands of the one named "" come right after it."""
    site_commands: str = ""
    """A Typer app whose commands come after `gpudesk site`."""
    service_files: str = ""
    """Given the site and the folder of gpudesk's programs: its files for the hub's machine."""
    links: str = ""
    """Its pages in the menu, and who may open them."""
    routes: str = ""
    """Its handlers in the portal."""
    records: str = ""
    """Adds what people have set up, for the offers and for Slurm's accounts."""
    before_resume: str = ""
    """May refuse to let a node be resumed."""
    pay_extension: str = ""
    """May shorten or refuse a notebook's extension."""

    def load(self, name: str) -> Any:
        return pkgutil.resolve_name(self.package + name if name.startswith(".") else name)


def parts(features: Iterable[Feature], kind: str) -> list[Any]:
    return [feature.load(name) for feature in features if (name := getattr(feature, kind))]
