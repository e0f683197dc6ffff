"""The helper as it runs on a file server, started by SSH. It works only in the folders that it was installed for.

It reads one line of JSON. For a new image, the file follows.
"""

import json
import shutil
import signal
import sys
from typing import BinaryIO

from gpudesk.adapters.storage import images, orders
from gpudesk.adapters.storage.helper import Helper, as_program
from gpudesk.adapters.storage.quotas import BY_SETTING
from gpudesk.adapters.storage.requests import Probe, Root, Settings
from gpudesk.core.errors import Refusal

INSTALL_AGAIN = "Ask the administrator to install it there again, with `gpudesk storage installer`."


def serve(version: str, installed: list[Root], source: BinaryIO, output: BinaryIO) -> None:
    outdated = Refusal("The storage helper on the file server is from another gpudesk.", INSTALL_AGAIN)
    try:
        given = json.loads(source.readline(orders.MAX_BYTES))
        settings = orders.typed(Settings, given["settings"])
        image = orders.typed(images.NewImage, given["image"]) if "image" in given else None
        order = orders.Order("image") if image else orders.from_json(given["order"])
        is_same_version = given["version"] == version
        BY_SETTING[settings.quotas]
    except (KeyError, TypeError, ValueError, RecursionError):
        raise outdated from None
    # Work goes on for as long as the orders can be read, but doctor should tell.
    if not is_same_version and any(isinstance(request, Probe) for request in order.requests):
        raise outdated
    for root in {settings.root_for(task) for task in order.requests or [order.action]} - set(installed):
        raise Refusal(f"The storage helper on the file server is not for {root.local}.", INSTALL_AGAIN)
    if image:
        _store(image, settings.shared, source)
    else:
        with Helper(settings) as helper:
            helper.carry_out(order, output)


def _store(image: images.NewImage, shared: Root, source: BinaryIO) -> None:
    signal.alarm(0)  # Gigabytes take as long as they take.
    with images.new_version(shared.local, image.name, image.title, image.description) as draft:
        with draft.open("wb") as file:
            shutil.copyfileobj(source, file)
        if draft.stat().st_size != image.size:
            raise Refusal("The image did not reach the file server whole.", "Run this again.")


def main(version: str, installed: list[tuple[str, str, str]]) -> None:
    with as_program():
        serve(version, [Root(*root) for root in installed], sys.stdin.buffer, sys.stdout.buffer)
