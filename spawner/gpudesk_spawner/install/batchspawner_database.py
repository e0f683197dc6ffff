"""Carries the users, tokens and running notebooks over from a hub that used stock batchspawner."""

import asyncio
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from gpudesk.adapters.freeipa.people import People
from gpudesk.app.site import Site
from gpudesk.core import deployment
from gpudesk.core.deployment import account_of
from gpudesk.core.errors import Refusal
from gpudesk.policy.offers import may_log_in


def owners_of_notebooks(site: Site, old: Path) -> list[str]:
    if (own := deployment.hub_database_file(site)).exists():
        raise Refusal(f"This hub has a database already, {own}.", "Move it away, or leave --take-over out.")
    try:
        with closing(_read_only(old)) as database:
            query = (
                "SELECT DISTINCT users.name FROM users JOIN spawners ON user_id = users.id WHERE server_id"
            )
            return [name for (name,) in database.execute(query)]
    except sqlite3.Error as error:
        raise Refusal(
            f"{old} cannot be read as JupyterHub's database ({error}).",
            "Give the path of the old hub's jupyterhub.sqlite.",
        ) from None


def require_access(site: Site, owners: list[str]) -> None:
    """The hub ends the notebook of anyone who may not log in."""
    people = asyncio.run(People(site.freeipa).get_many(owners))
    if shut_out := [name for name, one in people.items() if not (one and may_log_in(site, one.groups))]:
        raise Refusal(
            f"The running notebooks of {', '.join(shut_out)} would end: they are in none of the site file's groups.",
            "Add their groups to the site file, or stop those notebooks first.",
        )


def copy_database(site: Site, old: Path) -> None:
    # In root's own folder first: the hub's account could have left a link in its place.
    draft = Path(site.hub.state_folder, "taken-over.sqlite")
    draft.unlink(missing_ok=True)
    draft.touch(0o600)
    with closing(_read_only(old)) as source, closing(sqlite3.connect(draft)) as copy:
        source.backup(copy)
    shutil.chown(draft, account_of("hub"), account_of("hub"))
    draft.rename(deployment.hub_database_file(site))
    print(f"Took the users, tokens and running notebooks over from {old}.")


def _read_only(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)
