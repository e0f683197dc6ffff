"""What the hub answers a notebook's job that has enrolled."""

from typing import Any, NotRequired, TypedDict

NOTEBOOKS_AUTHORITY = "tls-notebooks.crt"
"""The file by which an editor and its GPU job know each other's certificates."""
STOP_SECONDS = 330
"""How long a notebook has to save before it is stopped: 26 s at most, and 300 more for large variables."""


class ImageConfig(TypedDict):
    name: str
    title: str
    description: str
    path: str


class ShareConfig(TypedDict):
    share_gb: float
    shares: int
    """How many the whole GPU has."""


class IdleConfig(TypedDict):
    minutes: float
    minutes_while_others_wait: float
    warning_minutes: float


class EditorConfig(TypedDict):
    minutes: float
    minutes_while_others_wait: float


class GpuJobAccess(TypedDict):
    url: str
    certified_name: str
    token: str


class GpuJobStatus(TypedDict):
    """What the hub tells an editor of its GPU job."""

    state: str
    text: str
    position: NotRequired[int | None]
    wait: NotRequired[str]
    """The likely one, in words."""
    others_wait: NotRequired[bool]
    may_park: NotRequired[bool]
    remark: NotRequired[str]
    access: NotRequired[GpuJobAccess]


class JobConfig(TypedDict):
    environment: dict[str, str]
    arguments: list[str]
    files: dict[str, str]
    """The TLS key and certificates and the site's public part, by their names in the job's folder."""
    portal_url: str
    welcome: str | None
    """The site's own welcome notebook."""
    image: ImageConfig | None
    data: dict[str, str]
    """The data sets' folders, by name."""
    share: ShareConfig | None
    smaller: dict[str, Any] | None
    """The share of the same GPU that its owner may have, for the report."""
    modules: list[str]
    scratch: str | None
    folders: dict[str, str] | None
    """The user's shared folders, by their links' paths. None while the hub does not know them."""
    run_options: list[str] | None
    """Those of `gpudesk run` for a run like this notebook. None for a pod."""
    course_folder: str | None
    course_environment: str
    teaches: bool
    idle: IdleConfig | None
    waits_for: str | None
    """In a notebook to work in while waiting: the name of the server that is waited for."""
    ends_at: NotRequired[float | None]
    """Only a pod has it. A job asks Slurm."""
    editor: NotRequired[EditorConfig]
    """In a notebook with a GPU on demand."""
    has_editor: NotRequired[bool]
    """In its GPU job."""
    session: NotRequired[str]
    """In both: eight letters that stay the same from one GPU job to the next."""
