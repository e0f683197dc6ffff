"""The tables of a site file that the rules are made of, as frozen values."""

import contextlib
import copy
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self
from zoneinfo import ZoneInfo

from pydantic import Field, model_validator

from gpudesk.core.data_sets import DataSet
from gpudesk.core.feature import Feature
from gpudesk.core.settings.access import FreeIpa, Hub, SingleSignOn
from gpudesk.core.settings.database import Database
from gpudesk.core.settings.install import Install
from gpudesk.core.settings.values import (
    AbsolutePath,
    Count,
    HostName,
    Hours,
    Minutes,
    Mistake,
    Name,
    SecretFile,
    Section,
    SlurmName,
    Text,
)


class Slurm(Section):
    reader: Literal["commands", "pyslurm"] = "commands"
    accounts: Literal["gpudesk", "existing"] = "gpudesk"

    @property
    def has_own_accounts(self) -> bool:
        return self.accounts == "existing"


class Notebook(Section):
    python: AbsolutePath | None = None
    welcome: AbsolutePath | None = None
    while_waiting: Name | None = None


class Idle(Section):
    minutes: Minutes
    minutes_while_others_wait: Minutes
    warning_minutes: Minutes = 5


class Scheduling(Section):
    order: Literal["fifo", "fair-share"] = "fifo"
    period: Literal["day", "week", "month", "quarter", "year"] = "week"
    grace_minutes: Annotated[float, Field(gt=0, le=1000)] = 5


class Rules(Section):
    text: Annotated[str, Field(max_length=20_000)] = ""
    must_accept: bool = False
    larger_centre: Text | None = None


class Mail(Section):
    server: HostName
    port: Annotated[int, Field(ge=1, le=65535)] = 25
    sender: Annotated[str, Field(pattern=r"^[\w.+-]+@[\w.-]+$", description="an e-mail address")]
    starttls: bool = False
    account: Text | None = None
    password_file: AbsolutePath = "/etc/gpudesk/mail-password"


class Storage(Section):
    homes: AbsolutePath = "/home"
    shared: AbsolutePath = "/data"
    quotas: Literal["zfs", "btrfs", "setquota"] | None = None


class GpuModel(Section):
    name: Text
    memory_gb: Annotated[int, Field(ge=0, le=1_000_000)] = 0
    """0 where it is not known."""
    typed: bool = True
    shares: Annotated[int, Field(ge=2, le=16)] | None = None
    slice_of: SlurmName | None = None


class Node(Section):
    cpus: Count
    memory_gb: Count
    gpus: dict[SlurmName, Count] = {}
    partitions: list[SlurmName] = []
    address: HostName | None = None


class Approval(Section):
    approvers: Annotated[list[Name], Field(min_length=1)]
    max_gpus: Annotated[int, Field(ge=2, le=32)]
    max_days: Annotated[int, Field(ge=1, le=366)] = 14


class Partition(Section):
    nodes: Annotated[list[SlurmName], Field(min_length=1)]
    leave_one_gpu: bool = False
    max_gpus: Count | None = None
    approval: Approval | None = None
    best_effort_hours: Hours | None = None


class Profile(Section):
    title: Text
    description: Annotated[str, Field(max_length=300)] = ""
    partition: SlurmName
    gpu: SlurmName | None = None
    share: bool = False
    cpus: Count
    memory_gb: Count
    default_hours: Count = 2
    account: SlurmName | None = None
    qos: SlurmName | None = None


class Group(Section):
    profiles: Annotated[list[Name], Field(min_length=1)]
    max_hours: Hours
    max_gpus: Count | None = None
    max_gpu_jobs: Count | None = None
    max_waiting_jobs: Annotated[int, Field(ge=0, le=1_000_000)] | None = None
    gpu_hours: Count | None = None
    cpus_per_gpu: Count | None = None
    memory_gb_per_gpu: Count | None = None
    storage_gb: Count | None = None
    priority: Annotated[int, Field(ge=0, le=100)] = 0
    account: SlurmName | None = None
    qos: SlurmName | None = None
    team_page: bool = False
    images: list[Name] = []


class Projects(Section):
    created_by: Annotated[list[Name], Field(min_length=1)]
    max_per_owner: Count = 10
    max_gpus: Count | None = None
    max_gpu_jobs: Count | None = None
    gpu_hours: Count | None = None
    storage_gb: Count | None = None


class Courses(Section):
    instructors: Annotated[list[Name], Field(min_length=1)]
    students_group: Name
    profiles: Annotated[list[Name], Field(min_length=1)]
    max_gpu_hours: Count
    max_students: Annotated[int, Field(ge=1, le=10_000)] = 500
    max_days: Annotated[int, Field(ge=1, le=3660)] = 366
    max_lab_hours: Annotated[int, Field(ge=0, le=168)] = 6
    new_accounts: bool = False
    images: list[Name] = []


class Usage(Section):
    keep_personal_days: Annotated[int, Field(ge=1, le=36_600)] = 400


class CloudNodes(NamedTuple):
    """What the rules know of a partition of rented nodes."""

    title: str
    relieves: str
    gpu: str
    per_hour: float


class BaseSite(Section):
    """A feature that has tables of its own subclasses this. gpudesk.app.site joins those subclasses."""

    features: ClassVar[tuple[Feature, ...]] = ()

    format: Literal[1]
    id: Name
    name: Text
    admin_groups: list[Name] = []
    time_zone: Text = "UTC"
    hub: Hub
    freeipa: FreeIpa
    sso: SingleSignOn | None = None
    database: Database = Database()
    install: Install | None = None
    slurm: Slurm = Slurm()
    notebook: Notebook = Notebook()
    idle: Idle | None = None
    scheduling: Scheduling = Scheduling()
    rules: Rules = Rules()
    mail: Mail | None = None
    storage: Storage = Storage()
    projects: Projects | None = None
    courses: Courses | None = None
    usage: Usage = Usage()
    gpus: dict[SlurmName, GpuModel] = {}
    nodes: Annotated[dict[SlurmName, Node], Field(min_length=1)]
    partitions: Annotated[dict[SlurmName, Partition], Field(min_length=1)]
    profiles: Annotated[dict[Name, Profile], Field(min_length=1)]
    groups: Annotated[dict[Name, Group], Field(min_length=1)]

    @model_validator(mode="before")
    @classmethod
    def _nodes_join_their_partitions(cls, given: Any) -> Any:
        """So that a node can be added or removed in one place."""
        given = copy.deepcopy(given)
        with contextlib.suppress(AttributeError, KeyError, TypeError):  # Validation names what is wrong.
            for partition_name, partition in given["partitions"].items():
                for name, node in given["nodes"].items():
                    if partition_name in node.get("partitions", ()) and name not in partition.get(
                        "nodes", ()
                    ):
                        partition.setdefault("nodes", []).append(name)
        return given

    @classmethod
    def of(cls, site: "BaseSite") -> Self:
        """The same site, typed as the feature sees it."""
        assert isinstance(site, cls)
        return site

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone)

    @property
    def approver_groups(self) -> list[str]:
        return [group for p in self.partitions.values() if p.approval for group in p.approval.approvers]

    @property
    def login_groups(self) -> list[str]:
        return list(dict.fromkeys([*self.groups, *self.admin_groups, *self.approver_groups]))

    def group_of(self, groups: Collection[str]) -> str | None:
        """Whose rules someone gets: the first group in the file that they are in."""
        return next((group for group in self.groups if group in groups), None)

    def is_admin(self, groups: Collection[str]) -> bool:
        return any(group in groups for group in self.admin_groups)

    def partitions_of(self, group: str | None) -> set[str]:
        return {self.profiles[name].partition for name in self.groups[group].profiles} if group else set()

    def nodes_of(self, partition: str) -> list[Node]:
        return [self.nodes[name] for name in self.partitions[partition].nodes]

    def models_in(self, partition: str) -> list[str]:
        return list(dict.fromkeys(model for node in self.nodes_of(partition) for model in node.gpus))

    def gres_type(self, model: str | None) -> str:
        """What Slurm calls a GPU model. Empty if its GPUs have no type."""
        return model if model and self.gpus[model].typed else ""

    def per_gpu(self, profile: Profile) -> int:
        """How many notebooks of this profile one GPU holds."""
        return (self.gpus[profile.gpu].shares or 1) if profile.gpu and profile.share else 1

    def in_gpus(self, gpus: int, shares: int, model: str) -> float:
        per_gpu = (gpu := self.gpus.get(model)) and gpu.shares
        return gpus + shares / (per_gpu or 1) if shares else gpus

    def room_without_gpus(self, partition: str) -> tuple[int, int]:
        """The CPUs and GB left over when every GPU has its own, or else enough for one notebook."""
        nodes = self.nodes_of(partition)
        cpus, memory_gb = sum(node.cpus for node in nodes), sum(node.memory_gb for node in nodes)
        profiles = [profile for profile in self.profiles.values() if profile.partition == partition]
        for model, count in (item for node in nodes for item in node.gpus.items()):
            cpus -= count * max((p.cpus * self.per_gpu(p) for p in profiles if p.gpu == model), default=0)
            memory_gb -= count * max(
                (p.memory_gb * self.per_gpu(p) for p in profiles if p.gpu == model), default=0
            )
        without = [profile for profile in profiles if not profile.gpu]
        return max([cpus, *(p.cpus for p in without)]), max([memory_gb, *(p.memory_gb for p in without)])

    def most_that_fit(self, profile: Profile) -> int:
        """How many of a profile's units (a GPU with its CPUs and memory) the roomiest node holds."""
        return max(
            min(
                node.cpus // profile.cpus,
                node.memory_gb // profile.memory_gb,
                node.gpus.get(profile.gpu, 0) if profile.gpu else node.cpus,
            )
            for node in self.nodes_of(profile.partition)
        )

    # A feature's subclass extends these, and calls super().

    def mistakes(self) -> Iterator[Mistake]:
        """In the feature's tables. The names that the base tables use are known by then."""
        yield from ()

    def secret_files(self) -> dict[str, SecretFile]:
        """The secrets that the administrator provides, by the key that names each."""
        named = {
            "freeipa.password_file": (self.freeipa.password_file, "hub"),
            "freeipa.worker_password_file": (self.freeipa.worker_password_file, "worker"),
            "mail.password_file": (self.mail and self.mail.account and self.mail.password_file, "worker"),
            "sso.secret_file": (self.sso and self.sso.secret_file, "hub"),
            "database.url_file": (self.database.url_file, None),
            "database.portal_url_file": (self.database.portal_url_file, None),
        }
        return {key: SecretFile(Path(str(path)), service) for key, (path, service) in named.items() if path}

    @property
    def has_gpus_outside_slurm(self) -> bool:
        return False

    def profile_names(self) -> list[str]:
        return list(self.profiles)

    def profiles_of(self, group: str) -> list[str]:
        return list(self.groups[group].profiles)

    def data_sets(self) -> list[DataSet]:
        """Those that the site file lists."""
        return []

    def cloud_partitions(self) -> Mapping[str, CloudNodes]:
        return {}

    def extra_slurm_conf(self) -> Iterator[str]:
        yield from ()

    def extra_gres_conf(self) -> Iterator[str]:
        yield from ()
