"""Builds what a job gets when it has enrolled. gpudesk_notebook.start reads it."""

import hashlib
import json
from pathlib import Path
from typing import Any, cast

from gpudesk.adapters.freeipa.people import Person
from gpudesk.adapters.storage import course_folder, team_folder
from gpudesk.core import deployment, names, site_copy
from gpudesk.core.job_config import NOTEBOOKS_AUTHORITY, IdleConfig, JobConfig, ShareConfig
from gpudesk.core.notebook_image import NO_IMAGE
from gpudesk.policy.choice import share_of
from gpudesk.policy.offers import share_instead, teaches
from gpudesk.policy.records import NO_RECORDS
from gpudesk.runtime.published import public_part
from gpudesk_spawner import hub_internals
from gpudesk_spawner.launch import on_demand
from gpudesk_spawner.launch.certificates import Authority, launch_name
from gpudesk_spawner.launch.manager import NotebookManager
from gpudesk_spawner.launch.notebook import Launch
from gpudesk_spawner.launch.states import Running, Starting

KEPT_FOR_RUNS = ("gpus", "cpus", "memory_gb", "project")


def build_job_config(
    manager: NotebookManager, spawner: Any, run: Starting, authority: Authority
) -> JobConfig:
    site, launch, course = manager.site, spawner.notebook.launch, manager.course_of(spawner.notebook)
    if not spawner.api_token:
        hub_internals.replace_token(spawner)
    _, person = manager.people.last_known(launch.user)
    is_job = launch.profile_in(site) is not None
    config = JobConfig(
        environment=spawner.get_env(),
        arguments=spawner.get_args(),
        files=authority.issue(f"user-{launch.user}", run.node, launch_name(launch.tag))
        | {site_copy.NAME: json.dumps({"site": public_part(site)})},
        portal_url=f"{deployment.portal_url(site)}/services/{deployment.PORTAL_SERVICE}/",
        welcome=site.notebook.welcome,
        image=launch.image and launch.image._asdict(),
        data=launch.data,
        share=cast(ShareConfig | None, share_of(site, launch.resources)),
        smaller=share_instead(manager.offers_for(person).values(), launch.resources),
        modules=list(launch.modules),
        scratch=site.storage.scratch if is_job else None,
        folders=_folders_of(manager, person) if person else None,
        run_options=_run_options(launch, spawner.orm_spawner.user_options or {}) if is_job else None,
        course_folder=str(course_folder(site, course.name)) if course else None,
        course_environment=launch.environment,
        teaches=bool(person and teaches(site, manager.records, person.name, person.groups)),
        idle=cast(IdleConfig, site.idle.model_dump()) if site.idle else None,
        waits_for=_awaited_server(spawner.user) if spawner.name == deployment.WAITING_SERVER else None,
    )
    if on_demand.is_gpu_server(spawner.name):
        config["has_editor"] = True
    elif site.on_demand and launch.is_editor(site):
        idle = site.on_demand
        config["editor"] = {
            "minutes": idle.minutes,
            "minutes_while_others_wait": idle.minutes_while_others_wait,
        }
    else:
        return config
    gpu_server = spawner.name if "has_editor" in config else on_demand.gpu_server_of(spawner.name)
    config["session"] = hashlib.sha256(f"{site.id} {gpu_server}".encode()).hexdigest()[:8]
    config["files"][NOTEBOOKS_AUTHORITY] = authority.certificate
    return config


def _folders_of(manager: NotebookManager, person: Person) -> dict[str, str] | None:
    """A closed project's members still read its folder."""
    site, records = manager.site, manager.records
    if records is NO_RECORDS or manager.last_catalogue.is_stale:
        return None
    projects = (one for one in records.projects if names.project_group(one.name) in person.groups)
    data_sets = (
        one for one in manager.last_catalogue.data_sets if one.is_open_to(person.name, person.groups)
    )
    return {
        **{
            f"courses/{one.name}": str(course_folder(site, one.name))
            for one in records.courses_of(person.groups)
        },
        **{f"projects/{one.name}": str(team_folder(site, one.name)) for one in projects},
        **{f"data/{one.name}": str(Path(site.storage.shared, one.name)) for one in data_sets},
    }


def _run_options(launch: Launch, chosen: dict[str, Any]) -> list[str]:
    options = [
        f"--{name.replace('_', '-')}={value}" for name in KEPT_FOR_RUNS if (value := _typed(chosen, name))
    ]
    options += [f"--data={name}" for name in launch.data] + [f"--module={name}" for name in launch.modules]
    return [
        f"--profile={launch.profile}",
        f"--image={launch.image.name if launch.image else NO_IMAGE}",
        *options,
    ]


def _typed(chosen: dict[str, Any], name: str) -> str:
    return str(chosen.get(name) or "").strip()


def _awaited_server(user: Any) -> str | None:
    """The user's latest GPU notebook that still waits or, if none does any more, their latest."""
    candidates = [
        (not isinstance(other.notebook.state, Running), other.orm_spawner.started, name)
        for name, other in user.spawners.items()
        if not on_demand.is_gpu_server(name)
        if other.notebook and other.notebook.launch.resources and other.notebook.launch.resources.gpus
    ]
    return max(candidates)[-1] if candidates else None
