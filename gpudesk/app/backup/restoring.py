"""Puts a backup in place. Everything is checked first, and what it replaces is kept beside it."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import sqlalchemy as sa

from gpudesk.app.backup import archive, databases
from gpudesk.app.machines.system_accounts import make_system_accounts
from gpudesk.app.site import Site, load_site
from gpudesk.core import database, deployment
from gpudesk.core.database import engines
from gpudesk.core.errors import Refusal


class Placement(NamedTuple):
    """An unpacked file or folder, and where it goes."""

    source: Path
    target: Path
    service: str | None = None
    mode: int = 0o600
    group: int | None = None


def _room_to_unpack() -> tempfile.TemporaryDirectory[str]:
    """/tmp is often in RAM, and submissions may take many GB."""
    return tempfile.TemporaryDirectory(prefix="gpudesk-restore-", dir=os.environ.get("TMPDIR", "/var/tmp"))


def check(backup: Path) -> archive.Manifest:
    with _room_to_unpack() as temporary:
        return _unpack_and_check(backup, Path(temporary))


def restore(backup: Path, site_file: Path, keep_site: bool) -> tuple[archive.Manifest, list[Path]]:
    """Returns where the replaced files now are. `gpudesk hub prepare` has to follow."""
    deployment.require_root()
    with _room_to_unpack() as temporary:
        folder = Path(temporary)
        manifest = _unpack_and_check(backup, folder)
        site = load_site(str(folder / archive.SITE_FILE))
        if keep_site:
            site = _kept_site(site, load_site(str(site_file)))
        make_system_accounts()
        if running := running_services():
            raise Refusal(
                f"These services are running: {', '.join(running)}.",
                "Stop them, and restore again. Notebooks go on meanwhile.",
            )
        mariadb = _mariadb(site, None if keep_site else folder)
        placements = [
            *([] if keep_site else _settings_files(site, folder, site_file)),
            *_state_folders(site, folder),
        ]
        suffix = time.strftime(".before-restore-%Y%m%d-%H%M%S", time.gmtime())
        kept: list[Path] = []
        with ExitStack() as undo:
            for placement in placements:
                kept += _put_in_place(placement, suffix, undo)
            if mariadb:
                kept.append(_unused_name(Path(site.hub.state_folder, "mariadb.sqlite"), suffix))
                undo.callback(kept[-1].unlink, missing_ok=True)
                with database.failures_as_unavailable():
                    databases.copy_mariadb(mariadb, kept[-1])
                    databases.fill_mariadb(folder / archive.DATABASE, mariadb)
            undo.pop_all()
    return manifest, kept


def running_services() -> list[str]:
    return [service for service in deployment.SERVICES if any(deployment.command_lines_of(service))]


def _unpack_and_check(backup: Path, folder: Path) -> archive.Manifest:
    manifest = archive.unpack(backup, folder)
    for path in folder.rglob("*.sqlite"):
        databases.check_sqlite(path, f"{path.name} in {backup}")
    database.migrate(engines.sqlite(folder / archive.DATABASE))
    return manifest


def _kept_site(saved: Site, own: Site) -> Site:
    """Jobs' tags hold the id, the certificates hold the host, and their index holds the folder."""
    for key, was, now in (
        ("id", saved.id, own.id),
        ("hub.host", saved.hub.host, own.hub.host),
        ("hub.state_folder", saved.hub.state_folder, own.hub.state_folder),
    ):
        if was != now:
            raise Refusal(
                f'The backup\'s {key} is "{was}", and that of the site file here is "{now}".',
                "Nothing was changed. Make them equal, or restore without --keep-site.",
            )
    return own


def _mariadb(site: Site, unpacked: Path | None) -> sa.Engine | None:
    if not site.database.url_file:
        return None
    if unpacked is None:
        return database.connect(site)
    return engines.mariadb((unpacked / archive.SECRETS / "database.url_file").read_text("utf-8-sig").strip())


def _settings_files(site: Site, folder: Path, site_file: Path) -> Iterator[Placement]:
    wanted = [
        Placement(folder / archive.SITE_FILE, site_file, mode=0o644),
        # An administrator's own settings may hold a secret.
        Placement(folder / archive.HUB_CONFIG, site_file.with_name(archive.HUB_CONFIG), "hub"),
        *(Placement(folder / archive.SECRETS / key, *secret) for key, secret in site.secret_files().items()),
    ]
    for placement in wanted:
        source, target = placement.source, placement.target.resolve()
        if source.exists() and not (target.is_file() and target.read_bytes() == source.read_bytes()):
            yield placement._replace(target=target)


def _state_folders(site: Site, folder: Path) -> Iterator[Placement]:
    """Whole folders, so that no journal of an old database meets the new one."""
    yield Placement(folder / archive.HUB, deployment.folder_of(site, "hub").resolve(), "hub")
    files = folder / archive.FILES
    if site.database.url_file and files.exists():
        yield Placement(files, deployment.kept_files(site).resolve(), "worker")
    elif not site.database.url_file:
        (folder / "worker").mkdir()
        if files.exists():
            files.rename(folder / "worker" / deployment.kept_files(site).name)
        (folder / archive.DATABASE).rename(folder / "worker" / deployment.database_file(site).name)
        target = deployment.folder_of(site, "worker").resolve()
        yield Placement(folder / "worker", target, "worker", group=deployment.database_group())


def _put_in_place(placement: Placement, suffix: str, undo: ExitStack) -> list[Path]:
    source, target, service, mode, group = placement
    for parent in reversed(target.parents):
        if not parent.exists():
            parent.mkdir()
            parent.chmod(0o755)
    drafts = Path(tempfile.mkdtemp(dir=target.parent, prefix=".gpudesk-restore-"))
    try:
        draft = Path(shutil.move(source, drafts))
        for path in [*draft.rglob("*"), draft]:
            path.chmod(0o700 if path.is_dir() else mode)
            if service:
                account = deployment.system_account(service)
                os.chown(path, account.pw_uid, account.pw_gid if group is None else group)
        kept = [target.rename(_unused_name(target, suffix))] if target.exists() else []
        for old in kept:
            undo.callback(old.rename, target)
        draft.rename(target)
        undo.callback(shutil.rmtree if target.is_dir() else os.unlink, target)
    finally:
        shutil.rmtree(drafts)
    return kept


def _unused_name(path: Path, suffix: str) -> Path:
    aside = path.with_name(path.name + suffix)
    return _unused_name(path, f"{suffix}+") if aside.exists() else aside
