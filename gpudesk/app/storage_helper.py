"""The one program that the worker may run as root, through sudo.

It takes a JSON order on standard input, and can only make folders, set and read their quotas, pack hand-ins, share
data sets, give a folder to a new owner and publish records, below the roots and in the folders that the site file
names. What concerns a file server's folders is passed on to the helper there.
"""

import contextlib
import io
import json
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

from gpudesk.adapters.storage import file_server, orders
from gpudesk.adapters.storage.data_sets import open_to_readers
from gpudesk.adapters.storage.folders import Folder, UnsupportedHere
from gpudesk.adapters.storage.helper import Helper, as_program
from gpudesk.adapters.storage.requests import DataFolder, Home, Request, Settings
from gpudesk.app.site.load import DEFAULT, load_site
from gpudesk.core import mounts
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.site import Storage

Problem = tuple[str, str] | None


def handle(storage: Storage, text: bytes, output: BinaryIO, site_folders: Mapping[str, str] = {}) -> None:
    order, settings = orders.read_order(text), file_server.settings_of(storage, site_folders)
    if order.action == "ensure":
        output.write(json.dumps(_problems(storage, settings, order.requests)).encode())
    else:
        host = file_server.host_of(storage, settings.root_for(order.action).key)
        _carry_out(host, storage, settings, order, output)
    output.flush()


def ensure(
    storage: Storage, requests: Sequence[Request], site_folders: Mapping[str, str] = {}
) -> list[str | None]:
    problems = _problems(storage, file_server.settings_of(storage, site_folders), requests)
    return [" ".join(problem) if problem else None for problem in problems]


def _problems(storage: Storage, settings: Settings, requests: Sequence[Request]) -> list[Problem]:
    problems: list[Problem] = [None] * len(requests)
    by_host: dict[str | None, dict[int, Request]] = defaultdict(dict)
    for number, request in enumerate(requests):
        host = file_server.host_of(storage, settings.root_for(request).key)
        try:
            if isinstance(request, Home):
                request = _placed(request, storage.homes)
            elif isinstance(request, DataFolder):
                request = _shared_if_elsewhere(request, settings)
        except Refusal as refusal:
            problems[number] = refusal.cause, refusal.next_step
        else:
            by_host[host][number] = request
    for host, some in by_host.items():
        _carry_out(
            host, storage, settings, orders.Order("ensure", tuple(some.values())), answer := io.BytesIO()
        )
        for number, problem in zip(some, json.loads(answer.getvalue()), strict=True):
            problems[number] = problem
    return problems


def _carry_out(
    host: str | None, storage: Storage, settings: Settings, order: orders.Order, output: BinaryIO
) -> None:
    if host:
        file_server.send(
            host, storage.ssh_port, {"settings": settings, "order": orders.as_json(order)}, output
        )
    else:
        with Helper(settings) as helper:
            helper.carry_out(order, output)


def below_homes(parent: Path, homes: str) -> str | None:
    """The way from `homes` to a home's parent. Accounts may know that folder by a link or an automounter."""
    if parent.is_relative_to(homes):
        return str(parent.relative_to(homes))
    for above in (parent, *parent.parents):
        with contextlib.suppress(OSError):
            if above.samefile(homes):
                return str(parent.relative_to(above))
    mount = mounts.mount_of(parent)
    return "" if (mount.point, mount.kind) == (str(parent), "autofs") else None


def _placed(home: Home, homes: str) -> Home:
    if (parent := below_homes(Path(homes, home.parent), homes)) is None:
        raise Refusal(
            f"gpudesk makes homes only in {homes}, and {Path(home.parent, home.name)} lies elsewhere.",
            "Ask the administrator to make it, or to correct storage.homes in the site file or the account's home.",
        )
    return home._replace(parent=parent)


def _shared_if_elsewhere(wanted: DataFolder, settings: Settings) -> DataFolder:
    """A site's data set outside the shared folder is not its file server's business, except for the link."""
    is_sites = not wanted.owner_uid and settings.site_folders.get(wanted.name) == wanted.path
    if wanted.is_withdrawn or not is_sites or Path(wanted.path).is_relative_to(settings.shared.path):
        return wanted._replace(is_only_linked=False)
    try:
        with Folder.root("/") as top:
            open_to_readers(wanted, top, settings.site_folders)
    except (UnsupportedHere, OSError) as error:
        raise Refusal(
            f"The permissions of {wanted.path} cannot be read or set from the hub's machine: "
            f"{getattr(error, 'strerror', 'it has no POSIX ACLs there')}.",
            f"Ask the administrator to move it below {settings.shared.path}, or to open it to everybody.",
        ) from None
    return wanted._replace(is_only_linked=True)


def main() -> None:
    with as_program():
        site = load_site(str(DEFAULT))
        site_folders = {data_set.name: data_set.path for data_set in site.data_sets()}
        text = sys.stdin.buffer.read(orders.MAX_BYTES)
        handle(file_server.storage_of(site), text, sys.stdout.buffer, site_folders)
