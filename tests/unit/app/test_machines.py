"""What follows from a site file for bare machines. deploy/ansible/rehearsal/run runs the roles themselves."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import tomli_w

from gpudesk.adapters.storage.file_server import storage_of
from gpudesk.app.machines.ansible_inventory import inventory
from gpudesk.app.machines.network_files import network_files
from gpudesk.app.machines.slurm_files import slurm_files
from gpudesk.app.machines.systemd_units import service_files
from gpudesk.app.site import load_site
from gpudesk.core.errors import Refusal
from support.paths import CHECKOUT

ANSIBLE = CHECKOUT / "deploy/ansible"
EXAMPLE = ANSIBLE / "rehearsal/site.toml"
NEW_NODE = {"address": "10.88.0.77", "partitions": ["main"], "cpus": 8, "memory_gb": 16}
NO_STORAGE_NODE = {"install.file_server_address": None}


@pytest.fixture
def site_with(tmp_path):
    def load(changes):
        settings = tomllib.loads(EXAMPLE.read_text())
        for key, value in changes.items():
            *path, last = key.split(".")
            table = settings
            for part in path:
                table = table.setdefault(part, {})
            table.pop(last) if value is None else table.update({last: value})
        (tmp_path / "site.toml").write_text(tomli_w.dumps(settings))
        return load_site(str(tmp_path / "site.toml"))

    return load


def run(*command, **environment):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, "GPUDESK_SITE": str(EXAMPLE), "LC_ALL": "C.UTF-8", **environment}
    return subprocess.run(
        command, cwd=ANSIBLE, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )


def test_one_entry_adds_a_node_everywhere(site_with):
    before, after = site_with({}), site_with({"nodes.cpu1": NEW_NODE})
    files = slurm_files(after) | network_files(after)
    changed = {
        path for path, file in (slurm_files(before) | network_files(before)).items() if file != files[path]
    }
    knows_it = {path for path, file in files.items() if "10.88.0.77" in file.content}
    assert knows_it <= changed
    assert knows_it == {
        "/etc/slurm/slurm.conf",
        "/etc/hosts.gpudesk",
        "/etc/nftables.conf",
        "/etc/exports.d/gpudesk.exports",
    }
    assert "PartitionName=main Nodes=gpu1,cpu1 " in files["/etc/slurm/slurm.conf"].content
    groups = inventory(after, EXAMPLE)
    assert (groups["compute_nodes"]["hosts"], groups["gpu_nodes"]["hosts"]) == (["gpu1", "cpu1"], ["gpu1"])


@pytest.mark.parametrize(
    ("changes", "server", "clients"),
    [
        ({}, "files", ["10.88.0.200", "10.88.0.201"]),
        (NO_STORAGE_NODE | {"install.file_server": "gpu1"}, "gpu1", ["10.88.0.200"]),
        (NO_STORAGE_NODE | {"install.file_server": None}, "head", ["10.88.0.201"]),
    ],
)
def test_the_folders_are_exported_to_the_other_machines(site_with, changes, server, clients):
    site = site_with(changes)
    assert inventory(site, EXAMPLE)["file_server"]["hosts"] == [server]
    allowed = " ".join(f"{address}(rw,sync,no_subtree_check,root_squash)" for address in clients)
    exports = network_files(site)["/etc/exports.d/gpudesk.exports"].content.splitlines()[1:]
    assert exports == [f'"/home" {allowed}', f'"/data" {allowed}']


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ({"nodes.gpu1.address": None}, "nodes.gpu1.address"),
        ({"nodes.gpu1.address": "gpu1.cluster.test"}, "nodes.gpu1.address"),
        ({"nodes.gpu1.address": "10.88.0.200"}, "install.interface_address"),
        ({"nodes.gpu_2": NEW_NODE}, "nodes.gpu_2"),
        ({"nodes.head": NEW_NODE}, "nodes.head"),
        ({"hub.host": "head"}, "hub.host"),
        (NO_STORAGE_NODE | {"install.file_server": "gpu7"}, "install.file_server"),
        ({"install.file_server": "gpu1"}, "install.file_server_address"),
        ({"install.private_interface": 'eth0" accept'}, "install.private_interface"),
        ({"install.zfs_pool": "tank", "install.zfs_devices": ["-f"]}, "install.zfs_devices.0"),
        ({"install.zfs_pool": "tank"}, "storage.quotas"),
        ({"storage.quotas": "zfs"}, "install.zfs_pool"),
        ({"storage.shared": "/home/shared"}, "storage.shared"),
        ({"storage.homes": "/my homes"}, "storage.homes"),
    ],
)
def test_a_mistake_is_named_by_its_key(site_with, changes, key):
    with pytest.raises(Refusal, match=f"site.toml: {key}: "):
        site_with(changes)


def test_only_the_proxy_may_take_a_low_port_and_only_if_it_needs_one(site_with):
    def privileged(site):
        return [Path(path).stem for path, file in service_files(site).items() if "CAP_" in file.content]

    assert privileged(site_with({})) == ["gpudesk-proxy"]
    assert privileged(site_with({"hub.listen": "0.0.0.0:8443"})) == []


def test_the_checkout_has_the_hub_configuration_that_is_installed(site_with):
    installed = service_files(site_with({}))["/etc/gpudesk/jupyterhub_config.py"]
    assert installed.content == (CHECKOUT / "jupyterhub_config.py").read_text()


@pytest.mark.parametrize(
    ("changes", "server"),
    [
        ({}, "10.88.0.210:/home"),
        (NO_STORAGE_NODE | {"install.file_server": "gpu1"}, "10.88.0.201:/home"),
        (NO_STORAGE_NODE | {"install.file_server": None}, None),
    ],
)
def test_the_storage_helper_works_where_the_folders_are(site_with, changes, server):
    assert storage_of(site_with(changes)).homes_server == server


def test_site_files_writes_into_an_empty_folder_only(gpudesk, tmp_path):
    assert gpudesk("site", "files", tmp_path, EXAMPLE).returncode == 0
    assert "ConstrainDevices=yes\n" in (tmp_path / "etc/slurm/cgroup.conf").read_text()
    assert (tmp_path / "etc/slurm/slurmdbd.conf").stat().st_mode & 0o777 == 0o600
    (tmp_path / "etc/slurm/slurm.conf").write_text("mine")
    assert "is not empty" in gpudesk("site", "files", tmp_path, EXAMPLE).stderr
    assert (tmp_path / "etc/slurm/slurm.conf").read_text() == "mine"


def test_a_site_without_install_has_no_inventory():
    with pytest.raises(Refusal, match=r"no \[install\] section"):
        inventory(load_site("stars"), EXAMPLE)


def test_ansible_reads_the_inventory_from_the_site_file():
    listed = run("ansible-inventory", "--host", "gpu1")
    assert listed.returncode == 0, listed.stderr
    assert "10.88.0.201" in json.dumps(json.loads(listed.stdout)["ansible_host"])


def test_the_roles_pass_ansible_lint_and_its_syntax_check():
    done = run("ansible-lint", "--nocolor", "--project-dir=.", "site.yml")
    assert done.returncode == 0, done.stdout + done.stderr


def test_only_a_site_with_cloud_nodes_gets_their_suspend_program():
    program = service_files(load_site("osaka"), "/opt/own")["/etc/gpudesk/cloud-stop"]
    assert "/opt/own/bin/gpudesk burst stop" in program.content and program.mode == 0o755
    assert not [path for path in service_files(load_site("salzburg")) if "cloud" in path]
