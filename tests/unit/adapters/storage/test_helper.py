"""The helper that runs as root, and its client."""

import asyncio
import io
import os
import zipfile
from pathlib import Path

import pytest

from gpudesk.adapters import storage
from gpudesk.adapters.storage import Home, TeamFolder, client
from gpudesk.app import storage_helper
from gpudesk.core.errors import Refusal
from support.storage import (
    ADA,
    BOB,
    COURSE,
    GROUP,
    calls,
    ensure,
    roots,
    stand_in,
)


@pytest.mark.parametrize(
    ("request_", "problem"),
    [
        *[(Home(name, ADA, ADA, 1), "folder's name") for name in ("", "..", "a/b", "/a", ".a", "-a", "a\n")],
        *[(Home("a", uid, ADA, 1), "system accounts") for uid in (-1, 0, 999, 65534, 2**32 - 1)],
        (Home("a", ADA, 0, 1), "system accounts"),
        (Home("a", ADA, ADA, 0), "cannot be a quota"),
        (TeamFolder("a", 27, 1), "system accounts"),
        (TeamFolder("../a", GROUP, 1), "folder's name"),
        (COURSE._replace(name="../a"), "folder's name"),
        (COURSE._replace(staff_uids=[0]), "system accounts"),
    ],
)
def test_a_bad_request_makes_nothing_and_spoils_no_other(request_, problem):
    refused, done = ensure(request_, Home("bob", BOB, BOB, None))
    assert problem in refused
    assert done is None
    assert [*Path("home").iterdir(), *Path("data").glob("*/*")] == [Path("home/bob")]


@pytest.mark.parametrize(
    "order",
    [b"", b"[]", b'{"action": "remove"}', b'{"action": "ensure", "requests": [["Home", ["a", "1"]]]}'],
)
def test_an_unreadable_order_is_refused(order):
    with pytest.raises(Refusal, match="cannot read"):
        storage_helper.handle(roots(), order, io.BytesIO())


def test_the_client_and_the_helper_understand_each_other(root, monkeypatch):
    program = f"""
import types
from gpudesk.core.settings.site import Storage
from gpudesk.app import storage_helper as helper
from gpudesk.adapters.storage import roots
roots.STATE = roots.Path({str(root / "state")!r})
site = types.SimpleNamespace(install=None, data_sets=list, storage={roots()!r})
helper.load_site = {{"/etc/gpudesk/site.toml": site}}.get
helper.main()
"""
    monkeypatch.setattr(client, "HELPER", stand_in("helper", program, python=True))
    requests = [Home("ada", ADA, ADA, None), TeamFolder("lab", 0, None), COURSE]
    assert [bool(problem) for problem in asyncio.run(storage.StorageHelper().ensure(requests))] == [
        False,
        True,
        False,
    ]
    asyncio.run(storage.StorageHelper().pack_hand_ins("ml", root / "ml.zip"))
    with zipfile.ZipFile("ml.zip") as archive:
        assert archive.namelist() == ["ada/", "bob/"]
    with pytest.raises(Refusal, match="no hand-in folder"):
        asyncio.run(storage.StorageHelper().pack_hand_ins("other", root / "other.zip"))
    assert not list(root.glob("*other.zip*"))


def test_the_worker_goes_through_sudo_and_learns_why_it_may_not(monkeypatch):
    stand_in("sudo", "echo 'sudo: a password is required' >&2; exit 1")
    monkeypatch.setattr(os, "geteuid", lambda: 999)
    with pytest.raises(Refusal, match=r"password is required.*sudo rule"):
        asyncio.run(storage.StorageHelper().ensure([Home("ada", ADA, ADA, 1)]))
    assert calls() == [f"sudo --non-interactive {client.HELPER}"]
    assert f'worker ALL=(root) NOPASSWD: {client.HELPER} ""\n' in storage.sudo_rule("worker")
