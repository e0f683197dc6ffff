"""Builds what a job gets when it has enrolled. gpudesk_notebook.start reads it."""

import json
from typing import Any, cast

from gpudesk.adapters.storage import course_folder
from gpudesk.core import deployment, site_copy
from gpudesk.core.job_config import NOTEBOOKS_AUTHORITY, IdleConfig, JobConfig, ShareConfig
from gpudesk.policy.choice import share_of
from gpudesk.runtime.published import public_part
from gpudesk_spawner import hub_internals
from gpudesk_spawner.launch import on_demand
from gpudesk_spawner.launch.certificates import Authority, launch_name
from gpudesk_spawner.launch.manager import NotebookManager
from gpudesk_spawner.launch.states import Running, Starting


def build_job_config(
    manager: NotebookManager, spawner: Any, run: Starting, authority: Authority
) -> JobConfig:
    site, launch, course = manager.site, spawner.notebook.launch, manager.course_of(spawner.notebook)
    if not spawner.api_token:
        hub_internals.replace_token(spawner)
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
        course_folder=str(course_folder(site, course.name)) if course else None,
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
    config["files"][NOTEBOOKS_AUTHORITY] = authority.certificate
    return config


def _awaited_server(user: Any) -> str | None:
    """The user's latest GPU notebook that still waits or, if none does any more, their latest."""
    candidates = [
        (not isinstance(other.notebook.state, Running), other.orm_spawner.started, name)
        for name, other in user.spawners.items()
        if not on_demand.is_gpu_server(name)
        if other.notebook and other.notebook.launch.resources and other.notebook.launch.resources.gpus
    ]
    return max(candidates)[-1] if candidates else None
