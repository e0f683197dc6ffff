"""From what a person asks to run to a job request, under the rules for notebooks."""

import re
import secrets
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from gpudesk.adapters.slurm.job_request import Resources
from gpudesk.adapters.slurm.run_request import Run
from gpudesk.adapters.slurm.tag import Tag
from gpudesk.adapters.storage.images import Image
from gpudesk.core.clock import SYSTEM_CLOCK, Clock
from gpudesk.core.durations import in_words
from gpudesk.core.errors import NotAllowed, Refusal
from gpudesk.core.settings.site import BaseSite
from gpudesk.policy.choice import Choice, choose, choose_size, installed_image, share_of
from gpudesk.policy.offers import Offer, share_instead
from gpudesk.policy.sizes import room_for_one_person

MAX_COMMAND_CHARACTERS = 10_000
MOST_TASKS, MOST_AT_ONCE, USUAL_AT_ONCE = 1000, 32, 4
CONTINUES, MOST_CONTINUES = 5, 50


class Schedule(NamedTuple):
    """What makes a run more than one job that starts when it can."""

    tasks: Sequence[int] = ()
    at_once: int | None = None
    done: Sequence[int] = ()
    after: str = ""
    continues: int = 0
    mail: bool = False


class RunRequest(NamedTuple):
    tag: Tag
    resources: Resources
    run: Run


def plan_run(
    site: BaseSite,
    offers: Mapping[str, Offer],
    options: Mapping[str, object],
    gpu_minutes_left: Mapping[str, int | None],
    *,
    images: Mapping[str, Image],
    data: dict[str, str],
    command: Sequence[str],
    folder: str,
    nodes: int = 1,
    schedule: Schedule = Schedule(),  # noqa: B008 - a tuple
    clock: Clock = SYSTEM_CLOCK,
) -> RunRequest:
    """`options` are a notebook's, and count for each node."""
    if sum(len(word) + 1 for word in command) > MAX_COMMAND_CHARACTERS:
        raise Refusal(
            f"The command has more than {MAX_COMMAND_CHARACTERS:,} characters.", "Put it in a script."
        )
    if "profile" not in options and offers:
        options = {**options, "profile": _profile_for(site, offers, options)}
    if schedule.tasks or schedule.continues:
        # Its later jobs would come after the lab, with a time limit that was cut to fit into it.
        offers = {
            name: replace(one, course=one.course and replace(one.course, labs=()))
            for name, one in offers.items()
        }
    each = {account: left and left // nodes for account, left in gpu_minutes_left.items()}
    choice = choose(site, offers, {**options, "data": list(data)}, each, clock)
    profile, image = choice.offer.profile, installed_image(images, choice.image)
    fitting = [places for places in site.places_for(profile).values() if places >= max(1, choice.gpus)]
    if nodes > (most := 1 if profile.share else len(fitting)):
        raise NotAllowed(
            f'The profile "{choice.offer.name}" cannot have {nodes} nodes.', f"Ask for {most} at most."
        )
    run = Run(
        command=list(command),
        folder=folder,
        python=site.notebook.python or sys.executable,
        shared=site.storage.shared,
        image=image._asdict() if image else None,
        data=data,
        share=share_of(site, choice.resources),
        nodes=nodes,
        gpus=choice.gpus,
        modules=list(choice.modules),
        scratch=site.storage.scratch or "",
        smaller=share_instead(offers.values(), choice.resources),
        options={**options, "image": choice.image},
        after=schedule.after,
        mail=schedule.mail,
        continues=min(schedule.continues, MOST_CONTINUES),
        tasks=list(schedule.tasks),
        done=list(schedule.done),
        at_once=jobs_at_once(site, choice, nodes, schedule.at_once) if schedule.tasks else 1,
        minutes=choice.minutes,
        environment=choice.environment,
    )
    if run.is_notebook and (len(command) > 1 or nodes > 1):
        raise Refusal("A notebook runs on one node, and takes no arguments.", "Leave them out.")
    return RunRequest(Tag(site.id, "run", secrets.token_hex(8)), choice.resources, run)


def read_array(text: str) -> tuple[list[int], int | None]:
    """The tasks, and how many at once, as sbatch spells them: `1-50`, `0-90:10`, `1,3,7%2`."""
    listed, has_limit, limit = text.replace(" ", "").partition("%")
    parts = [
        re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9})(?::([1-9][0-9]{0,8}))?)?", part)
        for part in listed.split(",")
    ]
    ranges = [range(int(part[1]), int(part[2] or part[1]) + 1, int(part[3] or 1)) for part in parts if part]
    if not (all(parts) and all(ranges)) or (has_limit and not re.fullmatch(r"[1-9][0-9]{0,8}", limit)):
        raise Refusal(
            f'"{text[:80]}" will not do for --array.', "Give numbers like 1-50, 0-90:10, 1,3,7 or 1-50%2."
        )
    if sum(map(len, ranges)) > MOST_TASKS:
        raise Refusal(f"A sweep may have {MOST_TASKS:,} tasks.", "Let each task do more.")
    return sorted({task for tasks in ranges for task in tasks}), int(limit) if has_limit else None


def jobs_at_once(site: BaseSite, choice: Choice, nodes: int = 1, asked: int | None = None) -> int:
    """As many as may run. Unless more are asked for, one place is left for a notebook."""
    offer, rules, allowed = choice.offer, choice.offer.rules, choice.offer.job_limits
    caps = [allowed.jobs_at_once.most] if allowed and allowed.jobs_at_once else []
    if choice.gpus:
        partition = site.partitions[offer.profile.partition]
        gpus = [offer.granted] if offer.granted else [rules.max_gpus, partition.max_gpus]
        gpus += [allowed.gpus_at_once.most] if allowed and allowed.gpus_at_once else []
        caps += [most * offer.per_gpu // (choice.gpus * nodes) for most in gpus if most]
        caps += [rules.max_gpu_jobs] if rules.max_gpu_jobs else []
    elif not allowed:
        room = room_for_one_person(site, offer.profile.partition)
        caps += [most // (each * nodes) for most, each in zip(room, choice.size, strict=True) if each]
    return max(1, min([asked or USUAL_AT_ONCE, MOST_AT_ONCE, *(cap - (asked is None) for cap in caps)]))


def describe_run(site: BaseSite, request: RunRequest) -> str:
    wanted, run = request.resources, request.run
    models = [m for m in site.models_in(wanted.partition) if site.gres_type(m) == wanted.gpu_model]
    model = site.gpus[models[0]].name if len(models) == 1 else "GPU"
    gpus = (
        f"a share of one {model}" if wanted.share else f"{wanted.gpus} x {model}" if wanted.gpus else "no GPU"
    )
    where = f" on each of {run.nodes} nodes" if run.nodes > 1 else ""
    image = f", in the image {run.image['name']}" if run.image else ""
    sweep = (
        f", for each of {len(run.tasks) - len(run.done)} tasks, {run.at_once} at a time" if run.tasks else ""
    )
    memory = f"{wanted.memory_gb} GB of RAM" if wanted.memory_gb else "whatever RAM is free"
    return (
        f"{gpus}, {wanted.cpus} CPU{'s' * (wanted.cpus > 1)} and {memory}{where} "
        f"for up to {in_words(wanted.minutes * 60)}{image}{sweep}"
    )


def _profile_for(site: BaseSite, offers: Mapping[str, Offer], options: Mapping[str, object]) -> str:
    """The first with the image and as many GPUs, whole GPUs and normal jobs first. Failing that, the most GPUs."""

    def fit(offer: Offer) -> tuple[int, ...]:
        lacks_image = "image" in options and options["image"] not in offer.images
        if "gpus" not in options:
            return (lacks_image,)
        if options["gpus"] in offer.gpus:
            return 0, lacks_image, offer.profile.share, offer.is_best_effort, is_too_small(offer)
        return 1, -offer.gpus[-1]

    def is_too_small(offer: Offer) -> bool:
        try:
            choose_size(site, offer, int(str(options["gpus"])), options)
        except Refusal:
            return True
        return False

    return min(offers.values(), key=fit).name
