"""What people have set up within the site's rules: projects, courses, grants, exceptions and more."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from gpudesk.adapters.slurm.limits import GpuTime
from gpudesk.core import names
from gpudesk.core.data_sets import DataSet
from gpudesk.core.settings.site import BaseSite, Group
from gpudesk.policy.notices import Notice


@dataclass(frozen=True)
class Project:
    name: str
    title: str
    owner: str
    is_open: bool = True


@dataclass(frozen=True)
class Lab:
    """One meeting of a class, for which Slurm holds a reservation."""

    course: str
    start: int
    end: int
    profile: str
    nodes: tuple[str, ...]


@dataclass(frozen=True)
class Course:
    name: str
    title: str
    owner: str
    profiles: tuple[str, ...]
    gpu_hours: int
    is_open: bool = True
    assistants: tuple[str, ...] = ()
    extra_hours: Mapping[str, int] = field(default_factory=dict)
    labs: tuple[Lab, ...] = ()
    material: str = ""
    image: str = ""
    environment: str = ""
    """The folder of its last good build."""
    environment_image: str = ""
    is_material_private: bool = False
    is_deleted: bool = False

    def environment_in(self, image: str) -> str:
        """It works only on the Python that it was built on."""
        return self.environment if image == self.environment_image else ""

    @property
    def staff(self) -> tuple[str, ...]:
        return (self.owner, *self.assistants)

    def hours_of(self, user: str) -> int:
        return self.gpu_hours + self.extra_hours.get(user, 0)


class Extras(NamedTuple):
    """What a person's exceptions give them."""

    gpu_hours: int = 0
    storage_gb: int = 0
    """Both come on top of the group's."""
    max_hours: int = 0
    profiles: tuple[str, ...] = ()

    def plus(self, other: "Extras") -> "Extras":
        return Extras(
            self.gpu_hours + other.gpu_hours,
            self.storage_gb + other.storage_gb,
            max(self.max_hours, other.max_hours),
            tuple(sorted({*self.profiles, *other.profiles})),
        )


class Elsewhere(NamedTuple):
    """What a person has of their limits on Kubernetes, and so cannot have in Slurm."""

    gpus: int = 0
    gpu_minutes: int = 0
    """Used in this period, or promised."""

    def added_to(self, time: GpuTime) -> GpuTime:
        """Of the group's account, whose limit in Slurm has been lowered by these minutes."""
        if time.limit_minutes is None:
            return time
        return GpuTime(time.used_minutes + self.gpu_minutes, time.limit_minutes + self.gpu_minutes)


@dataclass(frozen=True)
class Records:
    projects: tuple[Project, ...] = ()
    courses: tuple[Course, ...] = ()
    grants: Mapping[tuple[str, str], int] = field(default_factory=dict)
    """The number of GPUs, by user and partition."""
    data_sets: tuple[DataSet, ...] = ()
    exceptions: Mapping[str, Extras] = field(default_factory=dict)
    elsewhere: Mapping[str, Elsewhere] = field(default_factory=dict)
    notices: tuple[Notice, ...] = field(default=(), compare=False)

    def extras_of(self, user: str) -> Extras:
        return self.exceptions.get(user) or Extras()

    def rules_of(self, site: BaseSite, user: str, group: str) -> Group:
        """The group's limits, with the person's exceptions. Their profiles are not in it."""
        rules = site.groups[group]
        if not (extras := self.exceptions.get(user)):
            return rules
        # Such as the group of courses' students, which has no hours because it has no GPU.
        has_no_gpu = not any(site.profiles[name].gpu for name in rules.profiles)
        unless_limited = extras.gpu_hours if extras.profiles and has_no_gpu else None
        raised = {
            "gpu_hours": rules.gpu_hours + extras.gpu_hours if rules.gpu_hours else unless_limited or None,
            "storage_gb": rules.storage_gb and rules.storage_gb + extras.storage_gb,
            "max_hours": max(rules.max_hours, extras.max_hours),
        }
        return rules.model_copy(update=raised)

    @property
    def groups(self) -> list[str]:
        """Those whose members matter. A closed project's still read its folder."""
        return [*self.open_groups, *(names.project_group(p.name) for p in self.projects if not p.is_open)]

    @property
    def open_groups(self) -> list[str]:
        return [
            *(names.project_group(project.name) for project in self.projects if project.is_open),
            *(names.course_group(course.name) for course in self.courses if course.is_open),
        ]

    def projects_of(self, groups: Collection[str]) -> list[Project]:
        return [p for p in self.projects if p.is_open and names.project_group(p.name) in groups]

    def courses_of(self, groups: Collection[str]) -> list[Course]:
        return [c for c in self.courses if c.is_open and names.course_group(c.name) in groups]


NO_RECORDS = Records()
