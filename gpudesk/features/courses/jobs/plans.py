"""What a course's job asks of Slurm, within what the course's owner may have."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from gpudesk.adapters.slurm.course_jobs import Order
from gpudesk.adapters.storage import images
from gpudesk.core.errors import NotAllowed, Refusal
from gpudesk.core.shared_folder import read_shared
from gpudesk.features.courses.course_actions import allowance
from gpudesk.policy import sizes
from gpudesk.policy.choice import Choice, installed_image
from gpudesk.policy.offers import course_cpu_offer, offers_for
from gpudesk.runtime.worker import Worker

FRESH_SECONDS = 60


class Plan(NamedTuple):
    choice: Choice
    order: Order
    files: Mapping[str, str] = {}
    """The checksums of kept files, by their names in the job's folder."""


async def choose_for(worker: Worker, name: str, profile: str, minutes: int) -> Choice:
    """Without a profile, it has no GPU."""
    site, records = worker.site, await worker.records()
    course = next(one for one in records.courses if one.name == name)
    owner = await worker.people.get(course.owner, FRESH_SECONDS)
    if not (owner and owner.is_active and owner.groups & set(allowance(worker).instructors)):
        raise NotAllowed(
            f"The course's jobs run as {course.owner}, who no longer teaches.", "Ask the administrator."
        )
    if not course.is_open:
        raise NotAllowed("The course has ended, so nothing can be charged to it.", "Move its last day.")
    limits = await worker.watcher.limits.recent(FRESH_SECONDS) if site.slurm.has_own_accounts else None
    offers = offers_for(site, owner.groups, records, owner.name, limits)
    if not (
        offer := offers.get(f"{name}:{profile}")
        if profile
        else course_cpu_offer(site, course, owner.groups, limits)
    ):
        what = f"the card {profile}" if profile else "a card without a GPU"
        raise Refusal(f"The course does not have {what}.", "Choose another, or ask the administrator.")
    image = course.image if course.image in allowance(worker).images else ""
    return Choice(
        *(offer, offer.gpus[0], min(minutes, 60 * offer.max_hours), offer.account, image),
        size=sizes.usual(offer.profile),
        exclude=tuple(offer.profile.exclude),
        modules=() if image else tuple(offer.profile.modules),
        environment=course.environment_in(image),
    )


async def order_for(worker: Worker, choice: Choice, kind: str, details: dict[str, Any]) -> Order:
    image = installed_image(await read_shared(images.installed, worker.site), choice.image)
    return Order(kind, details, image._asdict() if image else None, list(choice.modules))
