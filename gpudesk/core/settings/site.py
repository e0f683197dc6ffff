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
from gpudesk.core.names import SlurmNames
from gpudesk.core.settings.access import FreeIpa, Hub, SingleSignOn
from gpudesk.core.settings.database import Database
from gpudesk.core.settings.install import Install
from gpudesk.core.settings.notebooks import Idle, Notebook, OnDemand
from gpudesk.core.settings.pages import Pages
from gpudesk.core.settings.values import (
    AbsolutePath,
    AccountName,
    Amount,
    Count,
    HostName,
    Hours,
    Mistake,
    ModuleName,
    Name,
    SecretFile,
    Section,
    SlurmName,
    Text,
)


class Slurm(Section):
    reader: Literal["commands", "pyslurm"] = "commands"
    """How jobs and nodes are read. See [Slurm versions](slurm-versions.md)."""
    accounts: Literal["gpudesk", "existing"] = "gpudesk"
    """With `existing`, gpudesk uses [the site's own accounts and QOS](existing-accounts.md) and leaves slurm.conf
    alone. That is the default with a `parent_account`."""
    parent_account: AccountName | None = None
    """An account of the site's, below which gpudesk keeps [courses and GPU hours](parent-account.md)."""
    prefix: Annotated[
        str,
        Field(
            pattern=r"^gpudesk[a-z0-9]{0,12}$",
            description='"gpudesk", and up to 12 lower-case letters or digits',
        ),
    ] = "gpudesk"
    """Begins the names of this hub's accounts and QOS. [Hubs that share a slurmdbd](rules.md#a-shared-slurmdbd)
    need one each, from their first start."""

    @model_validator(mode="before")
    @classmethod
    def _a_parent_account_is_the_sites(cls, given: Any) -> Any:
        return (
            {"accounts": "existing", **given}
            if isinstance(given, dict) and given.get("parent_account")
            else given
        )

    @property
    def makes_accounts(self) -> bool:
        return bool(self.parent_account) or not self.has_own_accounts

    @property
    def has_own_accounts(self) -> bool:
        return self.accounts == "existing"


class Scheduling(Section):
    order: Literal["fifo", "fair-share"] = "fifo"
    """The order of the queue: first in, first out, or by fair share."""
    period: Literal["day", "week", "month", "quarter", "year"] = "week"
    """When GPU hours are renewed, by the controller's clock. A week begins on Sunday."""
    grace_minutes: Annotated[float, Field(gt=0, le=1000)] = 5
    """From a warning to the end of a best-effort job, or of a job beyond an ended grant."""


class Rules(Section):
    text: Annotated[str, Field(max_length=20_000)] = ""
    """Plain text for the top of the rules page."""
    must_accept: bool = False
    """Users accept `text` before their first notebook, and again when its words change."""
    larger_centre: Text | None = None
    """A sentence that is added when a request is refused as too large."""


class Mail(Section):
    server: HostName
    """The SMTP server."""
    port: Annotated[int, Field(ge=1, le=65535)] = 25
    """Its port."""
    sender: Annotated[str, Field(pattern=r"^[\w.+-]+@[\w.-]+$", description="an e-mail address")]
    """The address that mail comes from."""
    starttls: bool = False
    """Encrypt the connection with STARTTLS."""
    account: Text | None = None
    """The login, for a server that wants one."""
    password_file: AbsolutePath = "/etc/gpudesk/mail-password"
    """Holds that login's password."""


ServerFolder = Annotated[
    str,
    Field(
        pattern=r"^[A-Za-z0-9][A-Za-z0-9.-]*:/[^\n]*$",
        description='a host and its folder, like "files.example.edu:/export/home"',
    ),
]


class Storage(Section):
    homes: AbsolutePath = "/home"
    """Holds the home folders. Root must own it, and nobody else may write to it."""
    shared: AbsolutePath = "/data"
    """Holds projects, courses, images and data sets. It needs POSIX ACLs."""
    scratch: AbsolutePath | None = None
    """A file system that all nodes share, with [a folder for each user](../administer/storage.md#scratch) in it.
    Download caches then go there, and not into the homes."""
    quotas: Literal["zfs", "btrfs", "setquota"] | None = None
    """With this, the worker makes everyone's home in advance, and sets or lifts its quota."""
    homes_server: ServerFolder | None = None
    """Where `homes` lies, if the hub's machine mounts it from
    [a file server](../administer/storage.md#on-a-file-server). `[install]` sets this by itself."""
    shared_server: ServerFolder | None = None
    """The same for `shared`."""
    ssh_port: Annotated[int, Field(ge=1, le=65535)] = 22
    """Of those servers."""


class GpuModel(Section):
    name: Text
    """What the cards call it."""
    memory_gb: Amount = 0
    """For the cards. 0 where it is not known. Shares need it."""
    typed: bool = True
    """False where Slurm's GPUs have no type. Its jobs then keep off the nodes with other models. Only with
    existing accounts."""
    shares: Annotated[int, Field(ge=2, le=16)] | None = None
    """Into how many shares each such GPU can be split. A node has them on all its GPUs or on none."""
    slice_of: SlurmName | None = None
    """Makes this a MIG slice of that model."""


class Node(Section):
    cpus: Count
    """The CPUs that Slurm may hand out."""
    memory_gb: Amount
    """The RAM that Slurm may hand out. 0 for a node without `RealMemory`."""
    gpus: dict[SlurmName, Count] = {}
    """How many of each model it has, like `{ a6000 = 3 }`."""
    partitions: list[SlurmName] = []
    """Partitions that it joins, so that a new node is one entry."""
    address: HostName | None = None
    """Slurm's `NodeAddr`. Ansible needs it, as an IPv4 address."""


class Approval(Section):
    approvers: Annotated[list[Name], Field(min_length=1)]
    """The FreeIPA groups that decide."""
    max_gpus: Annotated[int, Field(ge=2, le=32)]
    """The most GPUs that a grant may give."""
    max_days: Annotated[int, Field(ge=1, le=366)] = 14
    """The longest that a grant may last."""


class Partition(Section):
    nodes: Annotated[list[SlurmName], Field(min_length=1)]
    """Its nodes."""
    leave_one_gpu: bool = False
    """A person or project holds at most k-1 of a node's k GPUs."""
    max_gpus: Count | None = None
    """The most GPUs that one person may hold in it."""
    approval: Approval | None = None
    """Lets people ask for more than the partition's `max_gpus`."""
    best_effort_hours: Hours | None = None
    """Makes its jobs best effort, with this longest run. Its nodes may be other partitions' too."""
    shares_cpus: bool = False
    """Once a node has no CPU left, its jobs share those of other partitions' jobs, as editors can. That leaves
    [more for large jobs](rules.md#cpus-and-ram). Only where none of its profiles has a GPU."""


class Profile(Section):
    title: Text
    """The card's heading."""
    description: Annotated[str, Field(max_length=300)] = ""
    """The text below the heading."""
    partition: SlurmName
    """Where its jobs run."""
    gpu: SlurmName | None = None
    """A model from `[gpus]`. Without it, the card has no GPU."""
    share: bool = False
    """The card gives one share of `gpu`, in place of whole GPUs."""
    on_demand: bool = False
    """JupyterLab opens at once, and has [the GPU only while cells need it](on-demand.md). It needs `[on_demand]`."""
    cpus: Count
    """For each GPU or share, or in all on a card without one."""
    memory_gb: Amount
    """RAM, counted like `cpus`. With 0 its jobs ask for none, as a node without `RealMemory` needs."""
    exclude: list[SlurmName] = []
    """Nodes that its jobs keep off, as with sbatch's `--exclude`."""
    modules: list[ModuleName] = []
    """The [modules](../use/load-modules.md) that its notebooks and runs load, unless they are in an image."""
    default_hours: Count = 2
    """The time limit that the card suggests."""
    account: AccountName | None = None
    """Its jobs' Slurm account, in place of the group's. Only with existing accounts."""
    qos: AccountName | None = None
    """Its jobs' QOS, in place of the group's. Only with existing accounts."""


class Group(Section):
    profiles: Annotated[list[Name], Field(min_length=1)]
    """The cards that members get."""
    max_hours: Hours
    """The longest that a job may run."""
    max_gpus: Count | None = None
    """GPUs that a member may hold at once."""
    max_gpu_jobs: Count | None = None
    """GPU jobs that a member may run at once."""
    max_waiting_jobs: Annotated[int, Field(ge=0, le=1_000_000)] | None = None
    """GPU jobs that a member may have beyond `max_gpu_jobs`."""
    gpu_hours: Count | None = None
    """For each member and `scheduling.period`."""
    cpus_per_gpu: Count | None = None
    """The most CPUs that a job may have for each GPU."""
    memory_gb_per_gpu: Count | None = None
    """The most RAM that a job may have for each GPU."""
    storage_gb: Count | None = None
    """The quota of each member's home."""
    priority: Annotated[int, Field(ge=0, le=100)] = 0
    """Jobs with a higher one start first."""
    account: AccountName | None = None
    """Members' Slurm account, in place of their default one. Only with existing accounts."""
    qos: AccountName | None = None
    """Members' QOS, in place of their default one. Only with existing accounts."""
    team_page: bool = False
    """Members see the team page, and are named on it."""
    images: list[Name] = []
    """The container images that members may choose."""


class Projects(Section):
    created_by: Annotated[list[Name], Field(min_length=1)]
    """The groups whose members may create one."""
    max_per_owner: Count = 10
    """Open projects that one person may own."""
    max_gpus: Count | None = None
    """GPUs that a project's members may hold at once, together."""
    max_gpu_jobs: Count | None = None
    """GPU jobs that they may run at once, together."""
    gpu_hours: Count | None = None
    """For each project and `scheduling.period`."""
    storage_gb: Count | None = None
    """The quota of a project's team folder."""


class Courses(Section):
    instructors: Annotated[list[Name], Field(min_length=1)]
    """The groups whose members may create one. Each instructor may have 20 open."""
    students_group: Name
    """The group that everyone on a roster joins. Put it last, with a CPU profile and a student's limits."""
    profiles: Annotated[list[Name], Field(min_length=1)]
    """The cards that an instructor may give a class."""
    max_gpu_hours: Count
    """The most that an instructor may give each student, for each `scheduling.period`."""
    max_students: Annotated[int, Field(ge=1, le=10_000)] = 500
    """In each course."""
    max_days: Annotated[int, Field(ge=1, le=3660)] = 366
    """The longest that a course may last."""
    max_lab_hours: Annotated[int, Field(ge=0, le=168)] = 6
    """For each course and week."""
    new_accounts: bool = False
    """A roster may create accounts in FreeIPA."""
    images: list[Name] = []
    """The container images that a course may name."""


class Usage(Section):
    keep_personal_days: Annotated[int, Field(ge=1, le=36_600)] = 400
    """How long usage records keep their user's name."""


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
    """The version of this file's format."""
    id: Name
    """Tags this hub's jobs. Two hubs on one cluster need different ids, or each cancels the other's notebooks."""
    name: Text
    """The pages' title."""
    admin_groups: list[Name] = []
    """The FreeIPA groups whose members are hub admins."""
    time_zone: Text = "UTC"
    """Like `Europe/Vienna`. It holds for labs, last days and the portal's pages."""
    hub: Hub
    """Where the hub listens and keeps its files."""
    freeipa: FreeIpa
    """The directory that knows people and groups."""
    sso: SingleSignOn | None = None
    """An OIDC provider for [single sign-on](../administer/single-sign-on.md). Without this table, people sign
    in with their password."""
    database: Database = Database()
    """Where gpudesk keeps courses, projects and its other records."""
    install: Install | None = None
    """What [Ansible](../administer/ansible.md) needs to set up bare machines."""
    slurm: Slurm = Slurm()
    """How gpudesk works with Slurm."""
    notebook: Notebook = Notebook()
    """What every notebook starts with."""
    idle: Idle | None = None
    """When [an idle notebook](notebooks.md#when-a-notebook-is-idle) ends. Without this table, none ever does."""
    on_demand: OnDemand | None = None
    """For the profiles with [a GPU on demand](on-demand.md)."""
    scheduling: Scheduling = Scheduling()
    """The queue's order, and the period of GPU hours."""
    rules: Rules = Rules()
    """The site's own words on the rules page."""
    pages: Pages = Pages()
    """The pages' logo, colour and help address."""
    mail: Mail | None = None
    """The mail server. Without this table, no e-mail is sent."""
    storage: Storage = Storage()
    """The [shared folders and their quotas](../administer/storage.md)."""
    projects: Projects | None = None
    """Teams with a folder and limits of their own. Without this table, there are no projects."""
    courses: Courses | None = None
    """What instructors may set up. Without this table, there are no courses."""
    usage: Usage = Usage()
    """The records behind the [usage reports](usage.md#the-records)."""
    gpus: dict[SlurmName, GpuModel] = {}
    """One table for each GPU model. NAME is Slurm's GRES type."""
    nodes: Annotated[dict[SlurmName, Node], Field(min_length=1)]
    """One table for each of Slurm's nodes."""
    partitions: Annotated[dict[SlurmName, Partition], Field(min_length=1)]
    """One table for each of Slurm's partitions. The first is Slurm's default."""
    profiles: Annotated[dict[Name, Profile], Field(min_length=1)]
    """One table for each card on the launch page."""
    groups: Annotated[dict[Name, Group], Field(min_length=1)]
    """One table for each FreeIPA group that may sign in, with [its rules](rules.md). Nested members count,
    and someone in several groups gets the first."""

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
    def names(self) -> SlurmNames:
        return SlurmNames(self.slurm.prefix)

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

    @property
    def editor(self) -> str | None:
        """The name of the profile that JupyterLab runs in while its GPU is on demand."""
        return self.on_demand.editor if self.on_demand else None

    def places_for(self, profile: Profile) -> dict[str, int]:
        """How many of a profile's units (a GPU or share, with its CPUs and memory) each of its nodes holds."""
        places, excluded = {}, set(profile.exclude)
        for name in self.partitions[profile.partition].nodes:
            node = self.nodes[name]
            room = [node.cpus // profile.cpus]
            room += [node.memory_gb // profile.memory_gb] if profile.memory_gb else []
            room += [node.gpus.get(profile.gpu, 0) * self.per_gpu(profile)] if profile.gpu else []
            places[name] = 0 if name in excluded else min(room)
        return places

    def most_that_fit(self, profile: Profile) -> int:
        return max(self.places_for(profile).values())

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
