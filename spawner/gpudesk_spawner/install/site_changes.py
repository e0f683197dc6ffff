"""What has changed in the site file, and which changes would cost running notebooks or records."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any

from gpudesk.app.site import Site
from gpudesk.core import deployment
from gpudesk.core.errors import Refusal
from gpudesk.core.verdict import some
from gpudesk_spawner.install.batchspawner_database import require_access
from gpudesk_spawner.launch.saved_state import SavedSpawner

STOP_SERVICES = "Stop the four services"


def changed_keys(old: Site, new: Site) -> list[str]:
    return list(_differences(old.model_dump(), new.model_dump()))


def _differences(old: Mapping[str, Any], new: Mapping[str, Any], above: str = "") -> Iterator[str]:
    for key in {**old, **new}:
        before, after = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(after, dict):
            yield from _differences(before, after, f"{above}{key}.")
        elif before != after:
            yield f"{above}{key}"


def notebooks_of(site: Site) -> list[tuple[str, SavedSpawner]]:
    """Those that run or wait, with their owners, as the hub has saved them."""
    if not (file := deployment.hub_database_file(site)).exists():
        return []
    query = "SELECT users.name, spawners.state FROM users JOIN spawners ON user_id = users.id WHERE server_id"
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as database:
            return [
                (name, SavedSpawner.read(json.loads(state or "{}")))
                for name, state in database.execute(query)
            ]
    except sqlite3.Error:
        return []  # Before its first start the hub has no tables.


def refuse_losses(old: Site, new: Site) -> None:
    """`old` is the one that the hub runs on now."""
    if old.hub.state_folder != new.hub.state_folder:
        raise Refusal(
            f"The hub would start without its users, notebooks and courses, which are in {old.hub.state_folder}.",
            f"{STOP_SERVICES}, move that folder to {new.hub.state_folder}, and run this again.",
        )
    if bool(old.database.url_file) != bool(new.database.url_file):
        raise Refusal(
            "The services would start on another database, without the courses and projects of this one.",
            f"Make a backup with the old [database]. {STOP_SERVICES}, run `gpudesk restore --keep-site FILE` "
            "with the new one, and run this again.",
        )
    owners = sorted({owner for owner, _ in notebooks_of(old)})
    before, after = _known_to_notebooks(old), _known_to_notebooks(new)
    if owners and (keys := [key for key in before if before[key] != after[key]]):
        raise Refusal(
            f"The change of {', '.join(keys)} would cut off the notebooks of {some(owners)}. Nothing was changed.",
            "Wait until they have ended, or stop them on the hub's admin page, and run this again.",
        )
    if owners and set(old.login_groups) - set(new.login_groups):
        require_access(new, owners)


def _known_to_notebooks(site: Site) -> dict[str, object]:
    """A job learns these at its start."""
    hub = site.hub
    return {
        "id": site.id,
        "hub.host": hub.host,
        "hub.first_port": hub.first_port,
        "hub.subdomains": hub.has_subdomains,
        "hub.public_url": hub.has_subdomains and hub.public_url,
    }
