"""The trial's data set `example`: noisy pictures of a disc, each with its mask."""

import contextlib
import math
import random
import time
from collections.abc import Iterator
from typing import Any

from gpudesk.adapters.storage.requests import PUBLISHED
from gpudesk.app.site import Site
from gpudesk.runtime.published import Published
from gpudesk_trial.layout import write
from gpudesk_trial.machines import INTERFACE

FOLDER = "/data/sets/example"
PAIRS, SIDE = 64, 64
README = f"{PAIRS} generated pictures of a disc in images/, and their masks in masks/. Binary PGM, {SIDE} by {SIDE}.\n"
WAIT_SECONDS = 30


def site_section(settings: dict[str, Any]) -> dict[str, Any]:
    """In the place of the site's own, whose folders the trial lacks."""
    example = {
        "path": FOLDER,
        "description": "Generated pictures of discs, with masks.",
        "kind": "segmentation",
    }
    return {"example": {**example, "groups": list(settings["groups"])}}


def provide(site: Site) -> None:
    readme = INTERFACE.path(f"{FOLDER}/README.txt")
    if readme.exists():
        return
    header = f"P5\n{SIDE} {SIDE}\n255\n".encode()
    for number, pair in enumerate(_pairs()):
        for folder, pixels in zip(("images", "masks"), pair, strict=True):
            write(INTERFACE.path(f"{FOLDER}/{folder}/{number:03}.pgm"), header + pixels)
    write(readme, README)
    deadline = time.monotonic() + WAIT_SECONDS
    while not _is_offered(site) and time.monotonic() < deadline:
        time.sleep(0.25)


def _is_offered(site: Site) -> bool:
    with contextlib.suppress(FileNotFoundError):
        text = INTERFACE.path(f"{site.storage.shared}/{PUBLISHED}").read_text()
        return any(
            one.path == FOLDER and not one.problem for one in Published.model_validate_json(text).data_sets
        )
    return False


def _pairs() -> Iterator[tuple[bytes, bytes]]:
    chance = random.Random(0)
    for _ in range(PAIRS):
        centre, radius = [chance.uniform(0.25, 0.75) * SIDE for _ in "xy"], chance.uniform(0.1, 0.25) * SIDE
        inside = [math.dist(centre, (x, y)) < radius for y in range(SIDE) for x in range(SIDE)]
        yield (
            bytes(chance.randrange(160) + 80 * is_in for is_in in inside),
            bytes(255 * is_in for is_in in inside),
        )
