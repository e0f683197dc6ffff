"""A data set, and who may choose it. Jobs import this, so it imports nothing heavy."""

import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from gpudesk.core.errors import NotAllowed, Refusal

# gpudesk's own folders, next to which each data set's link lies.
RESERVED_NAMES = ("courses", "images", "projects")
# Apptainer cuts its list of folders at commas and colons.
PATH_PATTERN = r'^(/[^/,:"\\\x00-\x1f]{1,255}){1,20}/?$'


class DataSet(NamedTuple):
    name: str
    path: str
    description: str
    kind: str
    groups: tuple[str, ...] | None
    """None is everybody."""
    owner: str = ""
    owner_uid: int = 0
    """0 for one from the site file."""
    on_premises: bool = False
    problem: str = ""

    def is_open_to(self, user: str, groups: Collection[str]) -> bool:
        return self.groups is None or user == self.owner or not set(self.groups).isdisjoint(groups)


def usable(data_sets: Iterable[DataSet], user: str, groups: Collection[str]) -> list[DataSet]:
    return [one for one in data_sets if one.is_open_to(user, groups) and not one.problem]


def pick(data_sets: Collection[DataSet], user: str, groups: Collection[str], names: object) -> dict[str, str]:
    """The folders for a name or a list of names, wherever the request came from."""
    known, folders = {one.name: one for one in data_sets}, {}
    yours = ", ".join(one.name for one in usable(data_sets, user, groups))
    next_step = f"Choose from: {yours}." if yours else "None is open to you."
    for name in names if isinstance(names, list) else [] if names in (None, "") else [names]:
        if not isinstance(name, str) or name not in known:
            raise Refusal(f'There is no data set "{str(name)[:80]}".', next_step)
        if not known[name].is_open_to(user, groups):
            raise NotAllowed(f'The data set "{name}" is not open to your groups.', next_step)
        if known[name].problem:
            raise Refusal(f'The data set "{name}" is not ready:', known[name].problem)
        folders[name] = known[name].path
    return folders


def steps_to(path: str, shared: str) -> tuple[str, tuple[str, ...]]:
    """Where to start, and the names from there on. Only the start may hold links."""
    start = shared if Path(path).is_relative_to(shared) else "/"
    steps = Path(path).relative_to(start).parts
    if ".." in steps:
        raise Refusal(f"The path {path} leaves its folder.", 'Write it without "..".')
    return start, steps


def require_readable(folders: Mapping[str, str], shared: str) -> None:
    """As the user, whose file permissions have the last word."""
    for name, path in folders.items():
        start, steps = steps_to(path, shared)
        tell = "Tell whoever registered it."
        if Path(os.path.realpath(path)) != Path(os.path.realpath(start), *steps):
            raise Refusal(f'The data set "{name}" has become a link that leaves its folder {path}.', tell)
        try:
            os.scandir(Path(shared, name)).close()
        except PermissionError:
            raise NotAllowed(
                f'File permissions keep you out of the data set "{name}".',
                f"If you have just joined its group, try again later. {tell}",
            ) from None
        except OSError as error:
            raise Refusal(
                f'The data set "{name}" cannot be read in {path}: {error.strerror}.', tell
            ) from None
