"""Pods: what is asked for, what is read off the API's answers, and what the trial cannot bring about."""

import asyncio
import logging
import subprocess
import sys
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import pytest
from traitlets.config import Config

from gpudesk.adapters.kubernetes.snapshot import USER, Node, Pod, Snapshot, read_pod
from gpudesk.adapters.slurm.job_request import Startup
from gpudesk.adapters.slurm.tag import Tag
from gpudesk.app.site import load_site
from gpudesk.core.database import outside_use
from gpudesk.core.errors import Refusal
from gpudesk.core.periods import period_start
from gpudesk.core.settings.site import Group, Scheduling
from gpudesk.features.kubernetes import usage
from gpudesk.features.kubernetes.clients import client_for
from gpudesk.features.kubernetes.offers import availability, over_limit, pod_offers
from gpudesk.features.kubernetes.pod_request import (
    Identity,
    PodRequest,
    environment_for,
    folders_to_mount,
    settings_for,
)
from gpudesk.features.kubernetes.shared_limits import InSlurm
from gpudesk.features.kubernetes.status import reason_for
from gpudesk.policy.choice import choose
from gpudesk_spawner.backends.kubernetes import quota
from gpudesk_spawner.backends.kubernetes.backend import KubernetesBackend
from gpudesk_spawner.backends.kubernetes.endings import ending_of_pod
from gpudesk_spawner.backends.kubernetes.notebook import PodNotebook
from gpudesk_spawner.backends.kubernetes.spawner import PodMaker
from gpudesk_spawner.launch.notebook import Launch
from gpudesk_spawner.launch.states import Queued, Starting
from support.idle_manager import idle_manager

SITE = load_site("smart")
PROFILE = SITE.kubernetes["smart"].profiles["rtx6000"]
TAG, NAME = Tag("smart", "notebook", "0123abcd"), "notebook-0123abcd"
OFFERS = pod_offers(SITE, {"students"})
RESOURCES = choose(SITE, OFFERS, {"profile": "rtx6000"}, {}).resources
LAUNCH = Launch(TAG, "ada", 5000, "rtx6000", RESOURCES)
NO_GPUS = "0/2 nodes are available: 1 node(s) had untolerated taint {a: b}, 1 Insufficient nvidia.com/gpu."
WEEK = 7 * 86400


def at(moment):
    return datetime.fromisoformat(f"2026-{moment}").replace(tzinfo=SITE.zone).timestamp()


def made_pod(config=None, home="/home/ada", resources=RESOURCES, **data):
    who = Identity("ada", 5000, 5001, home, {"students": 6000})
    folders = folders_to_mount(home, SITE.storage.shared, data.values(), [])
    request = PodRequest(
        TAG, "rtx6000", resources, Startup("", "https://hub:1", "ff"), who, "base:1", folders
    )
    maker = PodMaker(user=SimpleNamespace(name="ada", id=1), config=Config(config or {}), internal_ssl=True)
    return asyncio.run(maker.pod_for(settings_for(SITE, request), environment_for(request))).spec


def test_the_administrators_settings_are_added_and_cannot_change_who_the_pod_is():
    scratch = {"name": "scratch", "emptyDir": {}}
    given = {"uid": 0, "privileged": True, "fs_gid": 100, "volumes": [scratch], "priority_class_name": "low"}
    spec = made_pod({"KubeSpawner": given | {"tolerations": [{"key": "lab", "operator": "Exists"}]}})
    rights = spec.containers[0].security_context
    assert (rights["runAsUser"], rights["runAsGroup"], "privileged" in rights) == (5000, 5001, False)
    assert spec.security_context["supplementalGroups"] == [6000] and "fsGroup" not in spec.security_context
    assert [one.key for one in spec.tolerations] == ["lab", "nvidia.com/gpu"]
    assert (spec.volumes[0].name, spec.priority_class_name) == ("scratch", "low")
    assert not [volume for volume in spec.volumes if volume.secret]


def test_a_data_sets_folder_stays_text_and_a_folder_outside_the_claims_is_refused():
    mounts = made_pod(odd="/data/projects/p/{username}").containers[0].volume_mounts
    (mount,) = (one for one in mounts if one.mount_path == "/data/projects/p/{username}")
    assert (mount.name, mount.sub_path, mount.read_only) == ("shared", "projects/p/{username}", True)
    with pytest.raises(Refusal, match="Pods cannot mount /users/ada"):
        made_pod(home="/users/ada")


@pytest.mark.parametrize(
    ("home", "data", "is_owner", "further"),
    [
        ("/home/ada", "/data/open/set", False, {"/home/ada": False, "/data/open/set": True}),
        ("/home/ada", "/data/closed/deep/set", False, {"/home/ada": False}),
        ("/home/ada", "/data/closed/deep/set", True, {"/home/ada": False, "/data/closed": True}),
        ("/home/ada", "/home/closed/set", False, {"/home/ada": False, "/home/closed": True}),
        ("/home/closed", "/home/closed/set", True, {"/home/closed": False}),
        ("/home/closed/ada", "/data/set", True, {"/home/closed": False, "/data/set": True}),
    ],
)
def test_nothing_in_a_closed_folder_is_mounted(monkeypatch, home, data, is_owner, further):
    def stat(path):
        if "closed" in path.parent.parts:
            raise PermissionError

    with monkeypatch.context() as patch:
        patch.setattr(Path, "stat", stat)
        folders = folders_to_mount(home, "/data", [data], [data] if is_owner else [])
    assert folders == {"/data": False, **further}


def test_a_pod_without_gpus_gets_none_from_its_image():
    (container,) = made_pod(resources=RESOURCES._replace(gpus=0)).containers
    assert {one.name: one.value for one in container.env}["NVIDIA_VISIBLE_DEVICES"] == "void"
    assert "nvidia.com/gpu" not in container.resources.limits


def test_offers_follow_the_groups_rules():
    assert (list(OFFERS["rtx6000"].gpus), list(pod_offers(SITE, {"faculty"})["rtx6000"].gpus)) == (
        [1],
        [1, 2],
    )
    assert pod_offers(SITE, {"gpudesk-admins"}) == {}
    rules = Group(profiles=["cpu"], max_hours=1, max_gpus=3, max_gpu_jobs=2, memory_gb_per_gpu=4)
    small = SITE.model_copy(update={"groups": {"faculty": rules}})
    wanted = choose(small, pod_offers(small, {"faculty"}), {"profile": "rtx6000", "gpus": 2}, {}).resources
    assert (wanted.cpus, wanted.memory_gb, wanted.minutes) == (4, 8, 60)
    assert not over_limit(rules, [2, 0, 0], 1) and not over_limit(rules, [2, 1], 0)
    assert "may hold 3 GPUs" in str(over_limit(rules, [2], 2))
    assert "may have 2 GPU notebooks" in str(over_limit(rules, [1, 1], 1))


def test_gpu_hours_that_a_waiting_notebook_may_take_are_not_offered_again():
    manager, offer = idle_manager(), OFFERS["rtx6000"]
    manager.track(PodNotebook(KubernetesBackend(manager, "smart"), LAUNCH, Queued(NAME), None, None))
    in_slurm = InSlurm(minutes_used=60, minutes_promised=60)
    assert [quota.minutes_left(manager, user, offer, 35 * 60, in_slurm) for user in ("ada", "bob")] == [
        60,
        180,
    ]
    with pytest.raises(Refusal, match="more than you have left"):
        choose(SITE, OFFERS, {"profile": "rtx6000", "hours": 2}, {offer.account: 60})


def test_free_gpus_and_who_waits_count_only_on_the_profiles_nodes():
    kind = PROFILE.node_selector
    nodes = [Node("a", 2, kind), Node("b", 2, kind), Node("down", 2, kind, False), Node("other", 8)]
    mine = Pod("mine", "Running", 1, "a", notes={USER: "ada"})
    not_for_these = [
        Pod("done", "Succeeded", 1, "b"),
        Pod("huge", gpus=8, unschedulable=NO_GPUS),
        Pod("elsewhere", gpus=1, node_selector={"kind": "other"}, unschedulable=NO_GPUS),
        Pod("own", gpus=2, notes={USER: "ada"}, unschedulable=NO_GPUS),
    ]
    snapshot = Snapshot({"mine": mine}, [Pod("theirs", "Running", 1, "b"), *not_for_these], nodes, 0)
    one, two = (availability(PROFILE, snapshot, gpus) for gpus in (1, 2))
    assert (one.free, one.total, one.waiting, one.wait_seconds, two.wait_seconds) == (2, 6, 1, 0, None)
    assert not snapshot.others_wait_for(mine)
    assert snapshot._replace(others=[Pod("next", gpus=2, unschedulable=NO_GPUS)]).others_wait_for(mine)
    assert "None of its nodes" in availability(PROFILE, snapshot._replace(nodes=nodes[2:]), 1).obstacle


def test_the_reason_for_waiting_is_the_one_on_the_nodes_that_the_pod_wants():
    assert reason_for(Pod("p", unschedulable=NO_GPUS)) == "The GPUs that it needs are in use."
    assert reason_for(Pod("p", unschedulable="Something new.")) == "Kubernetes says: Something new."


@pytest.mark.parametrize(
    ("status", "terminated", "kind"),
    [
        ({"reason": "DeadlineExceeded"}, {"exitCode": 0, "reason": "Completed"}, "time-limit"),
        ({}, {"exitCode": 137, "reason": "OOMKilled"}, "out-of-memory"),
        ({"reason": "Evicted"}, {"exitCode": 137, "reason": "Error"}, "evicted"),
        (
            {
                "conditions": [
                    {"type": "DisruptionTarget", "status": "True", "reason": "DeletionByTaintManager"}
                ]
            },
            {},
            "node-failure",
        ),
        ({}, {"exitCode": 91, "reason": "Error"}, "idle"),
        ({}, {"exitCode": 0, "reason": "Completed"}, "shut-down"),
        ({}, {"exitCode": 1, "reason": "Error"}, "crashed"),
    ],
)
def test_an_end_is_given_its_cause(status, terminated, kind):
    states = [{"name": "a-sidecar", "state": {}}, {"name": "notebook", "state": {"terminated": terminated}}]
    entry = {
        "metadata": {"name": NAME, "creationTimestamp": "2026-10-06T08:00:00Z"},
        "spec": {"containers": [{"name": "notebook"}, {"name": "a-sidecar"}]},
        "status": {"phase": "Failed", "containerStatuses": states, **status},
    }
    assert ending_of_pod(read_pod(entry), had_answered=True).kind == kind


def follow(*steps):
    """Each step is (seconds since the last, the pod). Returns the notebook's state and what it deleted."""
    manager, deleted = idle_manager(), []

    async def delete(name):
        deleted.append(name)

    async def run():
        backend = KubernetesBackend(manager, "smart")
        backend.client.delete = delete
        notebook = PodNotebook(backend, LAUNCH, Queued(NAME), lambda *_: None, None)
        for seconds, pod in steps:
            manager.clock.now += seconds
            backend.client.snapshot.value = Snapshot({NAME: pod} if pod else {}, [], [], manager.clock.now)
            await notebook.check()
        return notebook.state

    return asyncio.run(run()), deleted


def test_a_long_wait_and_a_long_download_do_not_count_against_the_start():
    pulling = Pod(NAME, node="k1")
    running = pulling._replace(phase="Running", address="10.0.0.9")
    start = [
        (-1, None),
        (2, Pod(NAME)),
        (WEEK, Pod(NAME)),
        (1, pulling),
        (1200, pulling),
        (1, running),
        (200, running),
    ]
    assert follow(*start) == (Starting(NAME, 0, "10.0.0.9"), [])
    ended, deleted = follow(*start, (200, running))
    assert ("never reached the hub" in ended.cause, deleted) == (True, [NAME])


def test_an_image_that_cannot_be_fetched_gives_the_gpu_back():
    ended, deleted = follow((1, Pod(NAME, node="k1", reason="ImagePullBackOff", message="denied")))
    assert (ended.cause, ended.log, deleted) == (
        "The node k1 cannot fetch your notebook's image.",
        "denied",
        [NAME],
    )


def test_use_is_booked_once_and_closed_when_its_pod_goes_unseen(engine):
    start = at("10-03 23:00")
    pod = Pod(
        NAME, "Running", 2, "k1", notes={USER: "ada"}, created=start - 30, started=start, seconds=4 * 3600
    )
    idle = pod._replace(name="idle", gpus=1, phase="Failed", finished=start + 600, exit_code=90)
    with engine.begin() as connection:
        usage.book(connection, "other", [usage.use_of("other", pod._replace(notes={USER: "bob"}))], start)
        for _ in range(2):
            usage.book(connection, "smart", [usage.use_of("smart", one) for one in (pod, idle)], start + 700)
        assert usage.minutes_used(connection, SITE, "ada", start + 1800) == 2 * 30 + 10
        usage.book(connection, "smart", [], start + 2 * 3600)
        # The week has begun anew at midnight.
        assert [usage.minutes_used(connection, SITE, who, start + 86400) for who in ("ada", "bob")] == [
            120,
            360,
        ]
        booked = {use.key: use for use in outside_use.between(connection, 0, start + WEEK)}
    assert (booked["smart/idle"].waited, booked["smart/idle"].given_back) == (30, 4 * 3600 - 600)


def test_periods_begin_when_slurms_do():
    firsts = {"day": "11-18", "week": "11-15", "month": "11-01", "quarter": "10-01", "year": "01-01"}
    for period, first in firsts.items():
        site = SITE.model_copy(update={"scheduling": Scheduling(period=period)})
        assert period_start(site.scheduling.period, at("11-18 23:30"), site.zone) == at(first)


def test_a_faulty_kubeconfig_is_named_and_not_quoted(tmp_path):
    (file := tmp_path / "kubeconfig").write_text("users: [token: hunter2")
    file.chmod(0o600)
    cluster = SITE.kubernetes["smart"].model_copy(update={"hub_kubeconfig": str(file)})
    client = client_for(
        SITE.model_copy(update={"kubernetes": {"smart": cluster}}), "smart", "hub", logging.getLogger()
    )
    with pytest.raises(Refusal, match="is not a usable kubeconfig") as refusal:
        asyncio.run(client.delete(NAME))
    assert "hunter2" not in str(refusal.value)


def test_a_site_without_kubernetes_needs_nothing_of_the_extra():
    program = """
import sys
sys.modules.update(dict.fromkeys(["kubespawner", "wrapspawner", "kubernetes_asyncio"]))
import gpudesk.app.doctor.checks, gpudesk_portal.server, gpudesk_spawner.config
print("imported")
import gpudesk.adapters.kubernetes.client
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "imported\n" and "Install gpudesk with the extra `kubernetes`" in done.stderr
