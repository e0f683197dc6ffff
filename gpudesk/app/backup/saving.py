"""Makes a backup while the services run."""

import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from gpudesk.app.backup import archive, databases
from gpudesk.app.site import load_site
from gpudesk.core import database, deployment
from gpudesk.core.errors import Refusal


def back_up(site_file: Path, target: Path) -> tuple[Path, list[Path]]:
    """Returns the backup, and the secret files that the site file names but that do not exist."""
    deployment.require_root()
    site = load_site(str(site_file))
    if target.is_dir():
        target /= f"gpudesk-{site.id}-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}.zip"
    if target.exists():
        raise Refusal(f"{target} exists already.", "Give another name, or a folder.")
    if not target.parent.is_dir():
        raise Refusal(f"There is no folder {target.parent}.", "Make it, or give another.")
    with tempfile.TemporaryDirectory(prefix="gpudesk-backup-") as temporary:
        folder = Path(temporary)
        files = {archive.SITE_FILE: site_file.read_bytes()}
        if (hub_config := site_file.with_name(archive.HUB_CONFIG)).exists():
            files[archive.HUB_CONFIG] = hub_config.read_bytes()
        secrets = {key: secret.path for key, secret in site.secret_files().items()}
        files |= {
            f"{archive.SECRETS}/{key}": path.read_bytes() for key, path in secrets.items() if path.exists()
        }
        hub_database = deployment.hub_database_file(site)
        for name, content in (files | _hub_files(hub_database)).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        (folder / archive.HUB).mkdir(exist_ok=True)
        databases.copy_sqlite(hub_database, "hub", folder / archive.HUB / hub_database.name)
        if site.database.url_file:
            with database.failures_as_unavailable():
                databases.copy_mariadb(database.connect(site), folder / archive.DATABASE)
        else:
            databases.copy_sqlite(deployment.database_file(site), "worker", folder / archive.DATABASE)
        _require_tables(folder / archive.DATABASE)
        # After the database, so that every file which that names is there.
        archive.pack(folder, _kept_files(deployment.kept_files(site)), site.id, target)
    return target, [path for path in secrets.values() if not path.exists()]


def _hub_files(hub_database: Path) -> dict[str, bytes]:
    """Tokens, the cookie secret and the authorities. The proxy's and the portal's files follow from them."""
    folder = hub_database.parent
    with deployment.acting_as("hub"):
        return {
            f"{archive.HUB}/{path.relative_to(folder)}": path.read_bytes()
            for path in folder.rglob("*")
            if path.is_file() and not path.name.startswith((hub_database.name, database.URL_COPY))
        }


def _kept_files(folder: Path) -> Iterator[tuple[str, bytes]]:
    for file in folder.glob("[!.]*"):
        with deployment.acting_as("worker"):
            content = file.read_bytes()
        yield file.name, content


def _require_tables(copy: Path) -> None:
    with closing(sqlite3.connect(copy)) as connection:
        if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'events'").fetchone():
            raise Refusal(
                "gpudesk's database has no tables.", "Run `gpudesk hub prepare`, or restore a backup."
            )
