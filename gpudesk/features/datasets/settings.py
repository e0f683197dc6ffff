"""The site file's data sets."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from pydantic import Field

from gpudesk.core.data_sets import PATH_PATTERN, RESERVED_NAMES, DataSet
from gpudesk.core.settings.site import BaseSite
from gpudesk.core.settings.values import Mistake, Name, Section, Text


class ListedDataSet(Section):
    path: Annotated[
        str, Field(pattern=PATH_PATTERN, description='a path that starts with "/", without commas and colons')
    ]
    """The folder. It holds no `..`, and no links other than in `storage.shared` itself."""
    description: Text
    """What users read about it."""
    groups: Annotated[list[Name], Field(min_length=1, max_length=50)] | None = None
    """The POSIX groups that may read it. Without this key, everybody may choose it, and gpudesk leaves its
    permissions alone, as a read-only mount needs."""
    kind: Name | None = None
    """An application offers the data sets of its kind."""
    on_premises: bool = False
    """It never goes to a cloud node."""


class DataSetSite(BaseSite):
    data: dict[Name, ListedDataSet] = {}
    """One table for each of the site's own [data sets](../administer/data-sets.md)."""

    def data_sets(self) -> list[DataSet]:
        return [
            DataSet(
                *(name, entry.path, entry.description, entry.kind or ""),
                groups=tuple(entry.groups) if entry.groups else None,
                on_premises=entry.on_premises,
            )
            for name, entry in self.data.items()
        ]

    def mistakes(self) -> Iterator[Mistake]:
        yield from super().mistakes()
        yield from _mistakes(self)


def _mistakes(site: DataSetSite) -> Iterator[Mistake]:
    for name, data_set in site.data.items():
        key, path = f"data.{name}", Path(data_set.path)
        if name in RESERVED_NAMES:
            yield Mistake(key, f'gpudesk has a folder "{name}" of its own.', "Choose another name.")
        if ".." in path.parts:
            yield Mistake(f"{key}.path", "It leaves its folder.", 'Write it without "..".')
        own = [site.storage.homes, *(f"{site.storage.shared}/{folder}" for folder in RESERVED_NAMES)]
        if any(Path(folder).is_relative_to(path) for folder in own):
            yield Mistake(f"{key}.path", "It holds gpudesk's own folders.", "Name a folder with data alone.")
        # Its ACL would take the place of that of a home, a team folder or a course's.
        inside = [folder for folder in own if not Path(site.storage.shared).is_relative_to(folder)]
        if data_set.groups and any(Path(folder) in path.parents for folder in inside):
            problem = "It lies in a folder whose permissions gpudesk keeps."
            yield Mistake(f"{key}.path", problem, f"Move the data elsewhere below {site.storage.shared}.")
        for other, around in site.data.items():
            if other != name and path.is_relative_to(around.path):
                yield Mistake(
                    f"{key}.path", f'It lies in the data set "{other}".', "Give each its own folder."
                )
