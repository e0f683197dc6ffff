"""A site in a temporary folder. Certificates and empty databases are made once, and copied for each test."""

import atexit
import gc
import json
import os
import pwd
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from unittest import mock

import tomli_w
from jupyterhub import orm

from gpudesk.adapters.storage.images import new_version
from gpudesk.app.site import Site, load_site
from gpudesk.core import deployment
from gpudesk_spawner.install.credentials import prepare
from support.in_process.network import FIRST_PORT, HUB_HOST

SERVICE_PASSWORD = "a service's password"


@cache
def _top():
    """In memory where the host has room there, as each transaction waits for its disk."""
    top = Path(
        tempfile.mkdtemp(prefix="gpudesk-test-", dir="/dev/shm" if Path("/dev/shm").is_dir() else None)
    )
    top.chmod(0o755)
    atexit.register(shutil.rmtree, top, ignore_errors=True)
    return top


def folder():
    return _top() / "site"


@cache
def _bundled(name):
    return load_site(name).model_dump_json(exclude_none=True)


def site_of(name, **sections):
    """A bundled site's nodes and rules. Each of `sections` takes the place of the site file's table."""
    settings = json.loads(_bundled(name))
    own = {
        "hub": {
            **{"host": HUB_HOST, "first_port": FIRST_PORT, "state_folder": f"{folder()}/state"},
            "named_servers": settings["hub"]["named_servers"],
        },
        "freeipa": {
            "server": "ipa.cluster.test",
            **dict.fromkeys(("password_file", "worker_password_file"), f"{folder()}/password"),
        },
        "storage": {"homes": f"{folder()}/home", "shared": f"{folder()}/data"},
        "mail": {"server": "mail.cluster.test", "sender": "gpudesk@cluster.test"},
    }
    merged = {key: own[key] | sections[key] for key in own.keys() & sections.keys()}
    return Site.model_validate(settings | {"slurm": {}, "data": {}} | own | sections | merged)


def write_site_file(site):
    (folder() / "site.toml").write_text(tomli_w.dumps(site.model_dump(mode="json", exclude_none=True)))


@cache
def _template():
    site, mask = site_of("salzburg"), os.umask(0o022)
    for name in ("home", "data"):
        (folder() / name).mkdir(parents=True)
    (folder() / "password").write_text(SERVICE_PASSWORD)
    (folder() / "password").chmod(0o600)
    with (
        mock.patch.object(deployment, "system_account", lambda service: pwd.getpwuid(0)),
        mock.patch.object(deployment, "database_group", lambda: 0),
        ThreadPoolExecutor(1) as thread,
    ):
        # It runs an event loop, as a test's browser may be doing in this thread.
        thread.submit(prepare, site).result()
    orm.new_session_factory(f"sqlite:///{deployment.hub_database_file(site)}").kw["bind"].dispose()
    with new_version(site.storage.shared, "base", "Base", "Python and JupyterLab.") as image:
        image.touch()
    os.umask(mask)
    # Spares the collector the libraries' objects.
    gc.freeze()
    return folder().rename(_top() / "template")


def install(site):
    """Always at the same path, so that what the hub has cached about its certificates stays true."""
    shutil.rmtree(folder(), ignore_errors=True)
    shutil.copytree(_template(), folder())
    write_site_file(site)
