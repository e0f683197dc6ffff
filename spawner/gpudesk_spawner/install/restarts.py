"""Which services run on something that has since changed. A restart of the proxy cuts open kernels off."""

import contextlib
import shutil
import sysconfig
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from gpudesk.app.machines.systemd_units import HUB_CONFIG, unit_file
from gpudesk.app.site import Site
from gpudesk.app.site.load import DEFAULT
from gpudesk.core import deployment, service_environment
from gpudesk.core.deployment import ServiceProcess, folder_of
from gpudesk_spawner.install import record
from gpudesk_spawner.install.site_changes import changed_keys
from gpudesk_spawner.launch.certificates import certificate_store, is_for_another_host
from gpudesk_spawner.proxy import process as proxy

ORDER = ("proxy", "portal", "worker", "hub")


def changed_at(path: Path) -> float:
    """Not the modification time, which a file keeps when an older copy is moved back."""
    with contextlib.suppress(OSError):
        return max(path.stat().st_ctime, path.lstat().st_ctime)
    return 0


def has_older_site(process: ServiceProcess, site: Site, installed: Site | None) -> bool:
    """A change to comments alone does not count."""
    has_installed = process.started_at < changed_at(record.FILE)
    return changed_at(DEFAULT) > process.started_at and not (
        has_installed and installed and not changed_keys(installed, site)
    )


def reason_for(service: str, site: Site, installed: Site | None, to_write: Collection[Path]) -> str:
    """Empty if it can go on as it is."""
    if not (process := deployment.process_of(service)):
        return "it does not run"
    if service == "proxy":
        if [word for word in process.command if word.startswith("--")] != proxy.command(site)[1:]:
            return "its settings in [hub] have changed"
    elif has_older_site(process, site, installed):
        return "the site file has changed"
    if _any_newer(_programs_of(service, process), process):
        return "its programs have changed"
    for path in _files_of(service, site):
        if path in to_write or _any_newer([path], process):
            return f"{path} is new"
    if lacking := [path for path in _tokens_of(service, site) if not path.exists()]:
        return f"{lacking[0]} is made anew"
    if service != "worker" and is_for_another_host(site):
        return "its certificate is made anew"
    return ""


def _any_newer(paths: Iterable[Path], process: ServiceProcess) -> bool:
    return any(changed_at(path) > process.started_at for path in paths)


def _programs_of(service: str, process: ServiceProcess) -> list[Path]:
    if service == "proxy":
        return [
            proxy.HOOK,
            *map(Path, filter(None, [shutil.which(proxy.PROGRAM, path=process.environment["PATH"])])),
        ]
    # pip adds or removes a folder here for each package.
    return [Path(sysconfig.get_path("purelib"))]


def _files_of(service: str, site: Site) -> Iterator[Path]:
    unit = unit_file(service)
    yield from (unit, *Path(f"{unit}.d").glob("*.conf"), service_environment.FILE, *_tokens_of(service, site))
    if service == "proxy":
        yield from map(Path, filter(None, [site.hub.certificate, site.hub.key]))
    else:
        yield from (file.path for file in site.secret_files().values() if file.service in (service, None))
    if service == "hub":
        yield Path(HUB_CONFIG)


def _tokens_of(service: str, site: Site) -> list[Path]:
    """In the hub's folder, from which `prepare` hands them on."""
    names = {
        "hub": ("proxy", "portal", "admin", "metrics"),
        "proxy": ("proxy",),
        "portal": ("portal", "metrics"),
    }
    tokens = [folder_of(site, "hub") / f"{name}-token" for name in names.get(service, ())]
    return [*tokens, certificate_store(site) / "hub-ca" / "hub-ca.key"] if tokens else []
