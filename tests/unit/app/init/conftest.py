import grp
import os
import pwd

import pytest

from gpudesk.app.cli.init import init
from gpudesk.app.init import freeipa
from gpudesk.app.site import load_site
from support import own_cluster

GROUPS = {
    "docker": ["ana", "bo", "cy"],
    "campus": ["ana", "bo", "cy", *(f"other{number}" for number in range(20))],
    "physics": ["ana"],
    "students": ["bo", "cy", "di"],
    "staff": ["eve"],
    "admins": ["admin"],
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs `init` on an enrolled machine. Gives the site, and the file's text without its line breaks."""
    files = {
        "ipa/default.conf": "[global]\ndomain = example.edu\nserver = ipa1.example.edu\n",
        "sssd/sssd.conf": "[domain/example.edu]\nipa_server = _srv_, ipa1.example.edu, ipa2.example.edu\n",
        "passwd": "root:x:0:0:::\n",
        "group": "docker:x:1:\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(freeipa, "ETC", tmp_path)
    monkeypatch.setattr(freeipa.Directory, "owners_of_homes", lambda self: [])
    groups = {name: grp.struct_group((name, "*", gid, GROUPS[name])) for gid, name in enumerate(GROUPS)}
    users = {
        n: pwd.struct_passwd((n, "*", 5, 99, "", f"/nfs/home/{n[0]}/{n}", "")) for n in ("ana", "bo", "cy")
    }
    monkeypatch.setattr(pwd, "getpwnam", users.__getitem__)
    monkeypatch.setattr(grp, "getgrnam", groups.__getitem__)
    monkeypatch.setattr(grp, "getgrgid", dict(enumerate(groups.values())).__getitem__)
    monkeypatch.setattr(
        os, "getgrouplist", lambda user, gid: [gid, *(g.gr_gid for g in groups.values() if user in g.gr_mem)]
    )

    def run(hub=None, options=None, **slurm):
        own_cluster.play(monkeypatch, **slurm)
        if isinstance(hub, str):
            (tmp_path / "hub.py").write_text(hub)
            hub = tmp_path / "hub.py"
        init(tmp_path / "site.toml", from_jupyterhub_config=hub, **options or {})
        return load_site(str(tmp_path / "site.toml")), (tmp_path / "site.toml").read_text().replace(
            "\n#  ", ""
        )

    return run
