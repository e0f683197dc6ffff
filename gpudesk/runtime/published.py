"""What the worker writes to shared storage for users' commands, which have neither the database nor the site file."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from gpudesk.adapters.storage.images import is_trusted
from gpudesk.adapters.storage.requests import PUBLISHED
from gpudesk.core.data_sets import DataSet
from gpudesk.core.settings.site import BaseSite
from gpudesk.policy.records import Course, Extras, Project, Records

# What is not named stays on the hub's machine: accounts, the paths of secrets, and other services' addresses.
PUBLIC: dict[str, Any] = {
    **dict.fromkeys(("format", "id", "name", "admin_groups", "time_zone", "slurm", "notebook"), True),
    **dict.fromkeys(("scheduling", "projects", "courses", "gpus", "nodes", "partitions", "profiles"), True),
    **dict.fromkeys(("groups", "on_demand"), True),
    "rules": {"must_accept", "larger_centre"},
    "hub": {"host"},
    "freeipa": {"server"},
    "storage": {"homes", "shared", "scratch", "quotas"},
    "burst": {"monthly_budget", "currency", "partitions"},
    "kubernetes": {"__all__": {"images", "profiles"}},
}


def public_part(site: BaseSite) -> dict[str, Any]:
    """Without defaults, so that a node with an older gpudesk meets no key that the site does not use."""
    return site.model_dump(mode="json", include=PUBLIC, exclude_defaults=True)


class Published(BaseModel, frozen=True):
    data_sets: tuple[DataSet, ...] = ()
    projects: tuple[Project, ...] = ()
    courses: tuple[Course, ...] = ()
    grants: tuple[tuple[str, str, int], ...] = ()
    exceptions: dict[str, Extras] = {}
    site: dict[str, Any] = {}

    @classmethod
    def of(cls, site: BaseSite, data_sets: list[DataSet], records: Records) -> Self:
        """Everyone can read it, so it leaves out what offers do not need. Slurm knows the extra hours."""
        return cls(
            site=public_part(site),
            data_sets=tuple(data_sets),
            projects=tuple(replace(p, owner="", title="") for p in records.projects if p.is_open),
            courses=tuple(
                replace(c, owner="", title="", assistants=(), extra_hours={}, material="")
                for c in records.courses
                if c.is_open
            ),
            grants=tuple((*whose, gpus) for whose, gpus in records.grants.items()),
            exceptions=dict(records.exceptions),
        )

    @property
    def records(self) -> Records:
        grants = {(user, pool): gpus for user, pool, gpus in self.grants}
        return Records(self.projects, self.courses, grants, exceptions=self.exceptions)


def published(site: BaseSite) -> Published:
    """Empty until the worker has run. Reads shared storage, so it blocks."""
    return published_in(site.storage.shared)


def published_in(shared: str) -> Published:
    file = Path(shared, PUBLISHED)
    try:
        return Published.model_validate_json(file.read_bytes()) if is_trusted(file.parent) else Published()
    except (OSError, ValidationError):
        return Published()
