"""Copies the names, addresses and telephone numbers that the team page shows."""

from functools import partial

from gpudesk.core.database import directory_cache
from gpudesk.core.periodic import Duty
from gpudesk.runtime.worker import Worker

SECONDS = 10
KNOWN_FOR_SECONDS = 3600


async def copy_contacts(worker: Worker) -> None:
    if not worker.applied:
        return
    site = worker.site
    groups = {user: site.group_of(own) for user, own in worker.applied.groups_of.items()}
    team = [user for user, group in groups.items() if group and site.groups[group].team_page]
    contacts = {
        str(person.uid): {
            "login": person.name,
            "name": person.full_name,
            "email": person.email,
            "phone": person.phone,
        }
        for person in (await worker.people.get_many(team, KNOWN_FOR_SECONDS)).values()
        if person
    }
    await worker.db(directory_cache.replace, "contact", contacts)


def duties(worker: Worker) -> list[Duty]:
    return [Duty("update the team page", partial(copy_contacts, worker), SECONDS)]
