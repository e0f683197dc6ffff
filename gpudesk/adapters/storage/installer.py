"""Makes the program that puts the storage helper on a file server, which then needs no gpudesk and no site file."""

import base64
import io
import subprocess
import zipfile
from pathlib import Path

from gpudesk.adapters.storage import file_server
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.site import BaseSite

PACKAGES = ("gpudesk", "gpudesk/core", "gpudesk/adapters", "gpudesk/adapters/storage")


def installer(site: BaseSite, host: str | None) -> str:
    storage = file_server.storage_of(site)
    settings = file_server.settings_of(storage)
    hosts = {
        root: at
        for root in (settings.homes, settings.shared)
        if (at := file_server.host_of(storage, root.key))
    }
    if not hosts:
        raise Refusal(
            "The site file names no file server.",
            'Set storage.homes_server or storage.shared_server, like "files.example.edu:/export/home".',
        )
    names = sorted(set(hosts.values()))
    if host not in names and (host or len(names) > 1):
        raise Refusal("Name one of the site's file servers.", f"Choose from: {', '.join(names)}.")
    roots = [root for root, at in hosts.items() if host in (None, at)]
    arguments = {
        "name": f"gpudesk-storage-{site.id}",
        "key": _public_key(),
        "options": f'restrict,from="{site.install.interface_address}"' if site.install else "restrict",
        "folders": [root.local for root in roots],
        "program": base64.b64encode(_program([tuple(root) for root in roots])).decode(),
    }
    call = "".join(f"    {name}={value!r},\n" for name, value in arguments.items())
    return f"{Path(__file__).with_name('install_on_server.py').read_text()}\n\ninstall(\n{call})\n"


def _program(roots: list[tuple[str, ...]]) -> bytes:
    """The same bytes each time, so that a second run changes nothing."""
    main = f"from gpudesk.adapters.storage.server_main import main\n\nmain({file_server.version()!r}, {roots!r})\n"
    files = {f"{name}/__init__.py": b"" for name in PACKAGES} | file_server.sources()
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, source in (files | {"__main__.py": main.encode()}).items():
            archive.writestr(zipfile.ZipInfo(name), source)
    return content.getvalue()


def _public_key() -> str:
    def keygen(*options: str) -> str:
        command = ["ssh-keygen", "-f", file_server.KEY, *options]
        try:
            done = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60
            )
        except FileNotFoundError:
            raise Refusal("This machine has no ssh-keygen.", "Install OpenSSH's client.") from None
        if done.returncode:
            mend = f"Run this as root on the hub's machine. If {file_server.KEY} is damaged, delete it."
            raise Refusal(f"ssh-keygen failed: {done.stderr.strip()[-200:].rstrip('.')}.", mend)
        return done.stdout

    if not Path(file_server.KEY).exists():
        keygen("-q", "-t", "ed25519", "-N", "", "-C", "gpudesk-storage")
    return " ".join(keygen("-y").split()[:2])
