"""doctor on homes and the storage helper. The table of mounts and the helper's answers are made up."""

import os
from unittest import mock

import pytest

from gpudesk.app.doctor import storage
from gpudesk.app.doctor.runner import verdict_of
from gpudesk.app.site import load_site
from gpudesk.core import mounts
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.site import Storage

ADA = 70001


def site_with(**settings):
    plain = {"storage": Storage(**settings), "install": None, "projects": None, "courses": None, "data": {}}
    return load_site("salzburg").model_copy(update=plain)


@pytest.fixture
def mount(tmp_path, monkeypatch):
    monkeypatch.setattr(mounts, "TABLE", tmp_path / "mounts")
    return lambda line="": mounts.TABLE.write_text(f"/dev/sda / ext4 rw 0 0\n{line}")


def homes(top, uid, **paths):
    evidence = {"groups": dict.fromkeys(paths, uid), "user-lookup": {n: str(p) for n, p in paths.items()}}
    return verdict_of(storage.homes(site_with(homes=str(top)), evidence))


def test_a_missing_home_matters_only_where_gpudesk_cannot_make_it(tmp_path):
    assert homes(tmp_path, os.getuid(), bob=tmp_path / "bob").status == "ok"
    assert homes(tmp_path, os.getuid(), ada=tmp_path, bob="/nowhere/bob").status == "warning"
    assert homes(tmp_path, os.getuid(), bob="/nowhere/bob").status == "failed"
    assert "someone else" in homes(tmp_path, ADA, ada=tmp_path).message


def test_kerberos_is_named_whether_or_not_the_people_tried_get_in(tmp_path, mount):
    mount(f"files:/home {tmp_path} nfs4 rw,sec=krb5i 0 0")
    tmp_path.chmod(0o700)
    shut_out = homes(tmp_path, ADA, ada=tmp_path / "mounts")
    assert shut_out.status == "failed" and "no ticket" in shut_out.message and "sec=sys" in shut_out.mend
    let_in = homes(tmp_path, os.getuid(), ada=tmp_path)
    assert let_in.status == "warning" and "Kerberos" in let_in.message


@pytest.mark.parametrize(("quotas", "status"), [(None, "warning"), ("zfs", "failed")])
def test_homes_that_nobody_can_make_are_named_with_the_mend(mount, monkeypatch, quotas, status):
    problem = Refusal("Root is squashed.", "Ask the administrator to set storage.homes_server.")
    monkeypatch.setattr(storage.StorageHelper, "refusals", mock.AsyncMock(return_value=[problem]))
    verdict = verdict_of(storage.helper(site_with(quotas=quotas), {}))
    assert (verdict.status, verdict.mend) == (status, "Set storage.homes_server.")


def test_a_file_server_that_this_machine_has_not_mounted(mount, monkeypatch):
    site = site_with(homes_server="files:/export/home")
    monkeypatch.setattr(storage.StorageHelper, "refusals", mock.AsyncMock(return_value=[None]))
    mount()
    assert "not mounted files:/export/home" in verdict_of(storage.helper(site, {})).message
    mount("files:/export/home /home nfs4 rw 0 0")
    assert verdict_of(storage.helper(site, {})).status == "ok"
