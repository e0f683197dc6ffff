"""What the storage helper can be asked for. Ids are numbers, since SSSD may not know a new name yet."""

from pathlib import Path
from typing import NamedTuple

from gpudesk.core.settings.site import BaseSite

PROJECTS = "projects"
COURSES = "courses"
MATERIAL = "material"
HAND_IN = "hand-in"
PUBLISHED = Path(".gpudesk/published.json")
GB = 2**30


class Home(NamedTuple):
    name: str
    uid: int
    gid: int
    quota_gb: int | None


class TeamFolder(NamedTuple):
    name: str
    gid: int
    quota_gb: int | None
    member_uids: tuple[int, ...] = ()
    is_open: bool = True
    owner_uid: int | None = None
    """Who can still write once the project is closed."""


class CourseFolder(NamedTuple):
    name: str
    students_gid: int
    staff_uids: list[int]
    students: list[tuple[str, int]]
    """Login and uid of each."""
    dropped_gid: int | None = None
    dropped_uids: tuple[int, ...] = ()


class DataFolder(NamedTuple):
    name: str
    path: str
    owner_uid: int
    """0 for one from the site file."""
    gids: list[int] | None
    """None leaves the permissions alone."""
    reader_uids: list[int]
    is_withdrawn: bool = False


class Publication(NamedTuple):
    text: str
    name: str = "gpudesk's records"


Request = Home | TeamFolder | CourseFolder | DataFolder | Publication


def team_folder(site: BaseSite, name: str) -> Path:
    return Path(site.storage.shared, PROJECTS, name)


def course_folder(site: BaseSite, name: str) -> Path:
    return Path(site.storage.shared, COURSES, name)
