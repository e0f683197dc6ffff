"""What people have set up within the site's rules: projects, courses, granted GPUs and data sets."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from gpudesk.core import names
from gpudesk.core.data_sets import DataSet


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

    def environment_in(self, image: str) -> str:
        """It works only on the Python that it was built on."""
        return self.environment if image == self.environment_image else ""

    @property
    def staff(self) -> tuple[str, ...]:
        return (self.owner, *self.assistants)

    def hours_of(self, user: str) -> int:
        return self.gpu_hours + self.extra_hours.get(user, 0)


@dataclass(frozen=True)
class Records:
    projects: tuple[Project, ...] = ()
    courses: tuple[Course, ...] = ()
    grants: Mapping[tuple[str, str], int] = field(default_factory=dict)
    """The number of GPUs, by user and partition."""
    data_sets: tuple[DataSet, ...] = ()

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
