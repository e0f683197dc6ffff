"""What the worker writes to shared storage for `gpudesk run`, whose users cannot read the database."""

from dataclasses import replace
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from gpudesk.adapters.storage.images import is_trusted
from gpudesk.adapters.storage.requests import PUBLISHED
from gpudesk.core.data_sets import DataSet
from gpudesk.core.settings.site import BaseSite
from gpudesk.policy.records import Course, Project, Records


class Published(BaseModel, frozen=True):
    data_sets: tuple[DataSet, ...] = ()
    projects: tuple[Project, ...] = ()
    courses: tuple[Course, ...] = ()
    grants: tuple[tuple[str, str, int], ...] = ()

    @classmethod
    def of(cls, data_sets: list[DataSet], records: Records) -> Self:
        """Everyone can read it, so it leaves out what offers do not need. Slurm knows the extra hours."""
        return cls(
            data_sets=tuple(data_sets),
            projects=tuple(replace(p, owner="", title="") for p in records.projects if p.is_open),
            courses=tuple(
                replace(c, owner="", title="", assistants=(), extra_hours={}, material="")
                for c in records.courses
                if c.is_open
            ),
            grants=tuple((*whose, gpus) for whose, gpus in records.grants.items()),
        )

    @property
    def records(self) -> Records:
        return Records(self.projects, self.courses, {(user, pool): gpus for user, pool, gpus in self.grants})


def published(site: BaseSite) -> Published:
    """Empty until the worker has run. Reads shared storage, so it blocks."""
    file = Path(site.storage.shared, PUBLISHED)
    try:
        return Published.model_validate_json(file.read_bytes()) if is_trusted(file.parent) else Published()
    except (OSError, ValidationError):
        return Published()
