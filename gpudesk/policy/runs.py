"""From what a person asks to run to a job request, under the rules for notebooks."""

import secrets
import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gpudesk.adapters.slurm.job_request import Resources
from gpudesk.adapters.slurm.run_request import Run
from gpudesk.adapters.slurm.tag import Tag
from gpudesk.adapters.storage.images import Image
from gpudesk.core.clock import SYSTEM_CLOCK, Clock
from gpudesk.core.durations import in_words
from gpudesk.core.errors import NotAllowed, Refusal
from gpudesk.core.settings.site import BaseSite
from gpudesk.policy.choice import choose, installed_image, share_of
from gpudesk.policy.offers import Offer

MAX_COMMAND_CHARACTERS = 10_000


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
    clock: Clock = SYSTEM_CLOCK,
) -> RunRequest:
    """`options` are a notebook's, and count for each node."""
    if sum(len(word) + 1 for word in command) > MAX_COMMAND_CHARACTERS:
        raise Refusal(
            f"The command has more than {MAX_COMMAND_CHARACTERS:,} characters.", "Put it in a script."
        )
    if "profile" not in options and offers:
        options = {**options, "profile": _profile_for(offers, options)}
    each = {account: left and left // nodes for account, left in gpu_minutes_left.items()}
    choice = choose(site, offers, {**options, "data": list(data)}, each, clock)
    profile, image = choice.offer.profile, installed_image(images, choice.image)
    fitting = [places for places in site.places_for(profile).values() if places >= max(1, choice.gpus)]
    if nodes > (most := 1 if profile.share else len(fitting)):
        raise NotAllowed(
            f'The profile "{choice.offer.name}" cannot have {nodes} nodes.', f"Ask for {most} at most."
        )
    run = Run(
        list(command),
        folder,
        site.notebook.python or sys.executable,
        site.storage.shared,
        image._asdict() if image else None,
        data,
        share_of(site, choice.resources),
        nodes,
        choice.gpus,
    )
    if run.is_notebook and (len(command) > 1 or nodes > 1):
        raise Refusal("A notebook runs on one node, and takes no arguments.", "Leave them out.")
    return RunRequest(Tag(site.id, "run", secrets.token_hex(8)), choice.resources, run)


def describe_run(site: BaseSite, request: RunRequest) -> str:
    wanted, run = request.resources, request.run
    models = [m for m in site.models_in(wanted.partition) if site.gres_type(m) == wanted.gpu_model]
    model = site.gpus[models[0]].name if len(models) == 1 else "GPU"
    gpus = (
        f"a share of one {model}" if wanted.share else f"{wanted.gpus} x {model}" if wanted.gpus else "no GPU"
    )
    where = f" on each of {run.nodes} nodes" if run.nodes > 1 else ""
    image = f", in the image {run.image['name']}" if run.image else ""
    memory = f"{wanted.memory_gb} GB of RAM" if wanted.memory_gb else "whatever RAM is free"
    return (
        f"{gpus}, {wanted.cpus} CPU{'s' * (wanted.cpus > 1)} and {memory}{where} "
        f"for up to {in_words(wanted.minutes * 60)}{image}"
    )


def _profile_for(offers: Mapping[str, Offer], options: Mapping[str, object]) -> str:
    """The first with the image and as many GPUs, whole GPUs and normal jobs first. Failing that, the most GPUs."""

    def fit(offer: Offer) -> tuple[int, ...]:
        lacks_image = "image" in options and options["image"] not in offer.images
        if "gpus" not in options:
            return (lacks_image,)
        if options["gpus"] in offer.gpus:
            return 0, lacks_image, offer.profile.share, offer.is_best_effort
        return 1, -offer.gpus[-1]

    return min(offers.values(), key=fit).name
