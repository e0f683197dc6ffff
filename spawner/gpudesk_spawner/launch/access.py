"""Ends the notebooks of people who have lost the rights that these run under."""

from gpudesk.adapters.freeipa.people import Person
from gpudesk.adapters.freeipa.worker_role import GROUP_PREFIXES
from gpudesk.app.site import Site
from gpudesk.core.names import course_group
from gpudesk.core.periodic import Duty
from gpudesk.policy.offers import may_log_in
from gpudesk_spawner.launch import endings
from gpudesk_spawner.launch.manager import NotebookManager
from gpudesk_spawner.launch.notebook import Launch

RECHECK_PEOPLE_SECONDS = 60


def duty(manager: NotebookManager) -> Duty:
    async def recheck_owners() -> None:
        notebooks = list(manager.notebooks)
        owners = await manager.people.get_many({n.launch.user for n in notebooks}, RECHECK_PEOPLE_SECONDS / 2)
        for notebook in notebooks:
            if not may_keep(manager.site, owners[notebook.launch.user], notebook.launch):
                manager.tasks.start(notebook.end(endings.ACCESS_LOST))

    return Duty("check the notebooks' owners", recheck_owners, RECHECK_PEOPLE_SECONDS)


def has_access(site: Site, person: Person) -> bool:
    return person.is_active and may_log_in(site, person.groups)


def may_keep(site: Site, person: Person | None, launch: Launch) -> bool:
    """What counts is the person: a change to the site file's profiles is no reason to end their work."""
    if not (person and has_access(site, person)):
        return False
    group = site.names.group_behind(launch.resources.account) if launch.resources else ""
    if launch.course and course_group(launch.course) not in person.groups:
        return False
    return group in person.groups or not (group in site.groups or group.startswith(GROUP_PREFIXES))
