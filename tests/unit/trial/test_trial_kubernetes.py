"""What the trial checks before it starts a kubelet, and which nodes it makes for a site."""

import pytest

from gpudesk.app.site import Site, load_site
from gpudesk.core.errors import Refusal
from gpudesk_trial import kubernetes
from gpudesk_trial.guest.confined import breaches, identity
from gpudesk_trial.kubernetes import nodes

MOUNTS = """\
1 0 254:0 /root / rw - ext4 /dev/vda rw
2 1 0:30 / /proc rw - proc proc rw
3 2 0:30 /sys /proc/sys ro - proc proc rw
4 2 0:30 /sysrq-trigger /proc/sysrq-trigger ro - proc proc rw
5 1 0:31 / /sys ro - sysfs sysfs ro
6 5 0:32 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory
7 1 0:33 / /var/lib/kubelet rw shared:4 - tmpfs tmpfs rw
"""


@pytest.fixture
def node(tmp_path):
    """The files of a node that is confined."""
    for folder in ("proc/self/ns", "proc/sys", "dev", "sys/fs/cgroup/memory"):
        (tmp_path / folder).mkdir(parents=True)
    for name in ("proc/sysrq-trigger", "dev/null", *(f"proc/self/ns/{name}" for name in nodes.NAMESPACES)):
        (tmp_path / name).touch()
    (tmp_path / "dev/kmsg").symlink_to("null")
    (tmp_path / "proc/filesystems").write_text("nodev\toverlay\n")
    (tmp_path / "proc/self/mountinfo").write_text(MOUNTS)
    return tmp_path


@pytest.fixture
def host(node):
    return nodes.host_facts([node / "sys/fs/cgroup/memory"])


def test_a_confined_node_passes(node, host):
    assert list(breaches(host, node)) == []


@pytest.mark.parametrize("name", ["pid", "mnt", "net", "ipc", "uts", "cgroup"])
def test_each_namespace_must_be_the_nodes_own(node, host, name):
    (node / "proc/self/ns" / name).unlink()
    (node / "proc/self/ns" / name).symlink_to(f"/proc/self/ns/{name}")
    assert list(breaches(host, node)) == [f"it shares the host's {name} namespace"]


@pytest.mark.parametrize(
    ("confined", "changed", "breach"),
    [
        ("/proc/sys ro", "/proc/sys rw", "/proc/sys is writable"),
        ("/sysrq-trigger /proc/sysrq-trigger", "/irq /proc/irq", "/proc/sysrq-trigger is writable"),
        ("/ /sys ro", "/ /sys rw", "/sys is writable"),
        ("/ rw -", "/ rw shared:1 -", "the mount / is not private"),
        ("shared:4", "shared:4 master:1", "the mount /var/lib/kubelet is not private"),
    ],
)
def test_a_mount_that_reaches_the_host_is_named(node, host, confined, changed, breach):
    (node / "proc/self/mountinfo").write_text(MOUNTS.replace(confined, changed))
    assert set(breaches(host, node)) == {breach}


def test_cgroups_devices_and_modules_of_the_host_are_named(node, host):
    (node / "proc/filesystems").write_text("ext4\n")
    assert list(breaches(host | {"cgroups": [], "dev": identity(node / "dev")}, node)) == [
        "it sees the host's /dev or kernel log",
        "the kernel would have to load a module for it (run `modprobe overlay`)",
        "/sys/fs/cgroup/memory shows cgroups that the trial did not make for this node",
    ]


def test_a_site_without_kubernetes_builds_and_starts_none_of_it():
    site = load_site("salzburg")
    assert kubernetes.pending_stages(site) == kubernetes.machines(site) == kubernetes.services(site) == []


def smart_with_kinds(count):
    settings = load_site("smart").model_dump(exclude_none=True)
    profiles = settings["kubernetes"]["smart"]["profiles"]
    for number in range(1, count):
        profiles[f"rack{number}"] = profiles["rtx6000"] | {"node_selector": {"rack": str(number)}}
    profiles["larger"] = profiles["rtx6000"] | {"max_gpus": 4}
    return Site.model_validate(settings)


def test_profiles_that_ask_for_the_same_kind_of_node_share_one():
    first, second = nodes.of(smart_with_kinds(2))
    assert (len(first.gpus), len(second.gpus), second.labels) == (4, 2, {"rack": "1"})


def test_too_many_kinds_of_node_are_refused():
    kubernetes.check(smart_with_kinds(4))
    with pytest.raises(Refusal, match="at most 4 kinds of node"):
        kubernetes.check(smart_with_kinds(5))
