"""From a person's choice among their offers to a job's resources."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from gpudesk.adapters.slurm.cloud_consent import consent_with
from gpudesk.adapters.slurm.job_request import Resources
from gpudesk.adapters.slurm.limits import Limits
from gpudesk.adapters.storage.images import Image
from gpudesk.core.clock import SYSTEM_CLOCK, Clock
from gpudesk.core.errors import NotAllowed, Refusal
from gpudesk.core.settings.site import BaseSite, CloudNodes, Profile
from gpudesk.core.settings.values import MODULE_PATTERN
from gpudesk.core.wording import count, with_decimal_point
from gpudesk.policy import node_limits, sizes
from gpudesk.policy.offers import SHORTEST_MINUTES, Offer
from gpudesk.policy.records import Lab

OPTIONS = ("profile", "gpus", "cpus", "memory_gb", "hours", "project", "image", "modules", "data", "cloud")
LABELS = {"gpus": "GPUs", "cpus": "CPUs", "memory_gb": "RAM", "hours": "hours"}
MOST_MODULES = 20
RENEWED = {
    "day": "at midnight",
    "week": "on Sunday at 00:00",
    "month": "on the first of the month",
    "quarter": "on the first day of the next quarter",
    "year": "on 1 January",
}
# A notebook that is started this long before a lab waits for it.
EARLY_SECONDS = 600


@dataclass(frozen=True)
class Choice:
    offer: Offer
    gpus: int
    minutes: int
    account: str
    image: str
    size: sizes.Size
    exclude: tuple[str, ...]
    modules: tuple[str, ...]
    environment: str = ""
    """The folder of its course's."""
    reservation: str = ""
    consent: str = ""
    on_behalf_of: str = ""
    """In an editor's: the profile with the GPU on demand."""

    @property
    def resources(self) -> Resources:
        profile = self.offer.profile
        return Resources(
            partition=profile.partition,
            account=self.account,
            qos=self.offer.qos,
            gpu_model=self.offer.gpu_model,
            gpus=self.gpus,
            cpus=self.size.cpus,
            memory_gb=self.size.memory_gb,
            minutes=self.minutes,
            share=profile.share,
            reservation=self.reservation,
            consent=self.consent,
            exclude=",".join(self.exclude),
        )


def gpu_minutes_left(limits: Limits | None, user: str) -> dict[str, int | None]:
    times = limits.gpu_time.get(user, {}) if limits else {}
    return {account: gpu_time.minutes_left for account, gpu_time in times.items()}


def titles_of(site: BaseSite, profiles: Iterable[str]) -> str:
    return "; ".join(site.profiles[name].title for name in profiles if name in site.profiles)


def installed_image(images: Mapping[str, Image], name: str) -> Image | None:
    if name and name not in images:
        raise Refusal(f'The image "{name}" is not installed.', "Ask the administrator to build it.")
    return images.get(name)


def share_of(site: BaseSite, resources: Resources | None) -> dict[str, float] | None:
    """What gpudesk_notebook.job.gpu_share needs to know, for a job that has a share of a GPU."""
    if not (resources and resources.share):
        return None
    models = (m for m in site.models_in(resources.partition) if site.gres_type(m) == resources.gpu_model)
    gpu = next((site.gpus[model] for model in models), None)
    return {"share_gb": gpu.memory_gb / gpu.shares, "shares": gpu.shares} if gpu and gpu.shares else None


def hours_used_up(site: BaseSite, minutes_left: int | None, whose: str = "Your") -> NotAllowed:
    period = site.scheduling.period
    rest = (
        f" but for {minutes_left} min, and the shortest run takes {SHORTEST_MINUTES}" if minutes_left else ""
    )
    return NotAllowed(
        f"{whose} GPU hours for this {period} are used up{rest}.",
        f"They are renewed {RENEWED[period]}. Until then a profile without a GPU reaches your files.",
    )


def lab_now(offer: Offer, now: float) -> Lab | None:
    labs = offer.course.labs if offer.course else ()
    current = (lab for lab in labs if lab.start - EARLY_SECONDS <= now < lab.end - 120)
    return next((lab for lab in current if lab.profile == offer.profile_name), None)


def choose(
    site: BaseSite,
    offers: Mapping[str, Offer],
    options: Mapping[str, object],
    gpu_minutes_left: Mapping[str, int | None],
    clock: Clock = SYSTEM_CLOCK,
) -> Choice:
    """Check a request, wherever it came from, but for its data sets. `gpu_minutes_left` is by Slurm account."""
    if unknown := [name for name in options if name not in OPTIONS]:
        raise Refusal(f"There is no option {_quote(unknown[0])}.", f"The options are {', '.join(OPTIONS)}.")
    offer = _offer(site, offers, options)
    account, gpus = _account(site, offer, options.get("project")), _gpus(site, offer, options)
    left = gpu_minutes_left.get(account)
    if account != offer.account and site.projects:
        _check_project(site, offer, gpus)
        if left is None and site.projects.gpu_hours:
            left = 60 * min(site.projects.gpu_hours, offer.gpu_hours or site.projects.gpu_hours)
    if not offer.most_hours(offer.gpus[0], left):
        raise hours_used_up(site, left, "Your" if account == offer.account else "The project's")
    most = offer.most_hours(gpus, left)
    hours = _number(options, "hours", min(offer.profile.default_hours, most or SHORTEST_MINUTES / 60))
    if not SHORTEST_MINUTES / 60 <= hours <= offer.max_hours:
        raise NotAllowed(
            f'You cannot run the profile "{offer.title}" for {hours:g} hours.',
            f"Choose from {SHORTEST_MINUTES / 60:g} to {offer.max_hours} hours."
            + _elsewhere(site, hours > offer.max_hours),
        )
    if round(hours * 60) > offer.most_minutes(gpus, left):
        raise NotAllowed(
            f"That would take {gpus * hours / offer.per_gpu:g} GPU hours, "
            f"more than you have left this {site.scheduling.period}.",
            f"Choose at most {most:g} hours." if most else "Choose fewer GPUs.",
        )
    if (image := options.get("image") or offer.images[0]) not in offer.images:
        listed = ", ".join(filter(None, offer.images))
        raise NotAllowed(
            f"The image {_quote(image)} is not open to you with this profile.",
            f"Choose from: {listed}." if listed else "Leave the image out.",
        )
    minutes, now = round(hours * 60), clock.time()
    size, exclude = choose_size(site, offer, gpus, options)
    modules = _modules(offer, options, image)
    environment = offer.course.environment_in(str(image)) if offer.course else ""
    choice = Choice(offer, gpus, minutes, account, str(image), size, exclude, modules, environment)
    if lab := lab_now(offer, now):
        # Slurm would end it with the lab anyway, but without the warnings of a time limit.
        fitting = int(lab.end - max(now, lab.start)) // 60 - 1
        reservation = site.names.reservation_of(lab.course, lab.start)
        return replace(choice, minutes=min(minutes, fitting), reservation=reservation)
    return replace(choice, consent=_consent(site, offer, options))


def choose_size(
    site: BaseSite, offer: Offer, gpus: int, options: Mapping[str, object]
) -> tuple[sizes.Size, tuple[str, ...]]:
    """And the nodes to keep off. An empty field is the card's usual size."""
    usual, asked = sizes.usual(offer.profile, gpus), {}
    for name, noun in (("cpus", "CPU"), ("memory_gb", "GB")):
        if str(options.get(name) if options.get(name) is not None else "").strip():
            asked[name] = _amount(site, offer, gpus, name, noun, _number(options, name, 0))
    size, exclude = usual._replace(**asked), tuple(offer.profile.exclude)
    if usual.holds(size):
        return size, exclude
    nodes = sizes.by_node(site, offer.profile, gpus)
    if len(too_small := [name for name, most in nodes.items() if not most.holds(size)]) == len(nodes):
        raise NotAllowed("No node has both that many CPUs and that much RAM for you.", "Ask for less of one.")
    return size, (*exclude, *too_small)


def _amount(site: BaseSite, offer: Offer, gpus: int, name: str, noun: str, asked: float) -> int:
    if not (most := getattr(sizes.largest(site, offer, gpus), name)):
        raise Refusal(f'The profile "{offer.title}" gets whatever RAM is free.', "Leave the RAM out.")
    if asked != int(asked) or asked < 1:
        raise Refusal(f"{asked:g} will not do for {LABELS[name]}.", f"Give a whole number from 1 to {most}.")
    if asked <= most:
        return int(asked)
    has_more = gpus < offer.gpus[-1] and getattr(sizes.largest(site, offer, gpus + 1), name) > most
    is_rule = (rule := getattr(offer.rules, f"{name}_per_gpu")) and most >= rule * max(
        1, gpus
    ) // offer.per_gpu
    why = "Your group's rules allow no more." if is_rule else "The rest is kept for other people's jobs."
    what = count(int(asked), noun) + " of RAM" * (noun == "GB")
    beside = f" and {count(gpus, 'GPU')}" if offer.gpus[-1] > 1 else ""
    raise NotAllowed(
        f'You cannot have {what} with the profile "{offer.title}"{beside}. {why}',
        f"Choose at most {most}{', or more GPUs' * has_more}.",
    )


def _modules(offer: Offer, options: Mapping[str, object], image: object) -> tuple[str, ...]:
    """The profile's, and then the user's. A form sends them as one line."""
    given = options.get("modules") or []
    names = " ".join(map(str, given if isinstance(given, list) else [given])).replace(",", " ").split()
    if len(names) > MOST_MODULES:
        raise Refusal(f"That is more than {MOST_MODULES} modules.", "Load the others in ~/.bash_profile.")
    if odd := next((name for name in names if not re.fullmatch(MODULE_PATTERN, name)), None):
        raise Refusal(f"{_quote(odd)} is not a module's name.", 'Give names like "cuda/12.4 fftw".')
    if image and names:
        raise Refusal("The cluster's modules do not reach into an image.", "Leave out the one or the other.")
    return () if image else tuple(dict.fromkeys([*offer.profile.modules, *names]))


def clouds_for(site: BaseSite, profile: Profile) -> list[CloudNodes]:
    """Where a job of this profile could go, the cheapest first."""
    clouds = sorted(site.cloud_partitions().values(), key=lambda cloud: cloud.per_hour)
    return [
        c for c in clouds if (c.relieves, c.gpu) == (profile.partition, profile.gpu) and not profile.share
    ]


def _consent(site: BaseSite, offer: Offer, options: Mapping[str, object]) -> str:
    if (answer := options.get("cloud", False)) not in (True, False, "on"):
        raise Refusal(f"{_quote(answer)} will not do for cloud.", "Give true or false.")
    if answer and not clouds_for(site, offer.profile):
        raise Refusal(f'The profile "{offer.title}" has no cloud nodes.', "Leave the cloud option out.")
    data = options.get("data") or []
    return consent_with(map(str, data if isinstance(data, list) else [data])) if answer else ""


def _offer(site: BaseSite, offers: Mapping[str, Offer], options: Mapping[str, object]) -> Offer:
    if not offers:
        raise NotAllowed(
            "None of your groups may start a notebook.", "Ask the administrator to add you to one."
        )
    name = options.get("profile", next(iter(offers)))
    cards = (f"{offer.title} ({key})" for key, offer in offers.items() if key != site.editor)
    yours = f"Your profiles are: {'; '.join(cards)}."
    if not isinstance(name, str) or name.rpartition(":")[2] not in site.profile_names():
        raise Refusal(f"There is no profile {_quote(name)}.", yours)
    if name not in offers:
        known = site.profiles.get(name.rpartition(":")[2])
        raise NotAllowed(
            f"The profile {_quote(known.title if known else name)} is not open to your groups.", yours
        )
    return offers[name]


def _account(site: BaseSite, offer: Offer, project: object) -> str:
    if project in (None, ""):
        return offer.account
    if project not in (yours := [project.name for project in offer.projects]):
        next_step = f"Choose from: {', '.join(yours)}." if yours else "Leave the project out."
        raise NotAllowed(f"You cannot charge this profile to the project {_quote(project)}.", next_step)
    return site.names.project_account(str(project))


def _gpus(site: BaseSite, offer: Offer, options: Mapping[str, object]) -> int:
    asked = _number(options, "gpus", offer.gpus[0])
    if (gpus := int(asked)) == asked and gpus in offer.gpus:
        return gpus
    next_step = f"Set gpus to {f'1 to {offer.gpus[-1]}' if len(offer.gpus) > 1 else offer.gpus[0]}."
    too_many = asked > offer.gpus[-1] > 0
    partition = site.partitions.get(offer.profile.partition)
    if too_many and offer.gpus_rule.endswith("leave_one_gpu"):
        next_step += " Nobody may hold all GPUs of a node."
    elif too_many and partition and partition.approval and not offer.granted:
        next_step += ' For more, ask on the page "More GPUs".'
    raise NotAllowed(
        f'You cannot have {asked:g} GPUs with the profile "{offer.title}".',
        next_step + _elsewhere(site, too_many),
    )


def _check_project(site: BaseSite, offer: Offer, gpus: int) -> None:
    assert site.projects
    limits = [site.projects.max_gpus, node_limits.per_project(site).get(offer.profile.gpu or "")]
    if gpus > (most := min(filter(None, limits), default=gpus)):
        raise NotAllowed(f"A project may hold {most} of these GPUs at most.", "Choose fewer.")


def _elsewhere(site: BaseSite, is_too_large: bool) -> str:
    return f" {site.rules.larger_centre}" if is_too_large and site.rules.larger_centre else ""


def _number(options: Mapping[str, object], name: str, default: float) -> float:
    # Forms send text.
    value = with_decimal_point(options.get(name, default))
    if not re.fullmatch(r"-?[0-9]{1,9}(\.[0-9]+)?", str(value).strip()):
        raise Refusal(f"{_quote(value)} will not do for {LABELS[name]}.", "Give a number, like 2 or 1.5.")
    return float(str(value))


def _quote(value: object) -> str:
    return f'"{str(value)[:80]}"'
