"""What the storage helper can be asked for. Ids are numbers, since SSSD may not know a new name yet."""

import pwd
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from gpudesk.core.settings.site import BaseSite

PROJECTS = "projects"
COURSES = "courses"
MATERIAL = "material"
HAND_IN = "hand-in"
PUBLISHED = Path(".gpudesk/published.json")
GB = 2**30
TIMEOUT = 600
REFUSED = 3
"""The helper's exit code when its last line on standard error is a cause and a next step, in JSON."""


class Home(NamedTuple):
    name: str
    uid: int
    gid: int
    quota_gb: int | None
    parent: str = ""
    """The folder that holds it: a whole path, or one that counts from storage.homes."""

    @classmethod
    def of(cls, account: pwd.struct_passwd, quota_gb: int | None) -> "Home":
        path = Path(account.pw_dir)
        return cls(path.name, account.pw_uid, account.pw_gid, quota_gb, str(path.parent))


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
    owner_uid: int | None = None
    """Who alone may build its environments, as the whole class runs what is in them."""


class DataFolder(NamedTuple):
    name: str
    path: str
    owner_uid: int
    """0 for one from the site file."""
    gids: list[int] | None
    """None leaves the permissions alone."""
    reader_uids: list[int]
    is_withdrawn: bool = False
    is_only_linked: bool = False
    """The helper on the hub's machine sets this for a folder outside the shared one, which it has seen to."""


class NewOwner(NamedTuple):
    name: str
    root: str
    """Either "homes" or "shared". """
    path: str
    old_uid: int
    uid: int


class Publication(NamedTuple):
    text: str
    name: str = "gpudesk's records"


class Probe(NamedTuple):
    """Whether folders could be made in "homes" or "shared". It leaves nothing behind."""

    root: str
    needs_acls: bool
    needs_quotas: bool
    name: str = "a test"


Request = Home | TeamFolder | CourseFolder | DataFolder | NewOwner | Publication | Probe


class Root(NamedTuple):
    key: str
    """In [storage]: "homes" or "shared"."""
    path: str
    """As users see it."""
    local: str
    """On the machine that holds it."""


class Settings(NamedTuple):
    """What the helper needs of the site file."""

    homes: Root
    shared: Root
    quotas: str | None
    site_folders: dict[str, str]
    """Of the data sets that the site file lists."""

    def root_for(self, task: Request | str) -> Root:
        """Of a request, or of an action that has none."""
        is_home = (
            isinstance(task, Home)
            or task == "usage"
            or (isinstance(task, Probe | NewOwner) and task.root == "homes")
        )
        return self.homes if is_home else self.shared


def team_folder(site: "BaseSite", name: str) -> Path:
    return Path(site.storage.shared, PROJECTS, name)


def course_folder(site: "BaseSite", name: str) -> Path:
    return Path(site.storage.shared, COURSES, name)
