"""The trial's Kubernetes node: what its kubelet can reach, and what a pod gets."""

import signal
from pathlib import Path

import pytest

from gpudesk_trial.kubernetes.nodes import CONFINED
from gpudesk_trial.layout import VENV
from support.kubernetes import Cluster
from support.waiting import until

pytestmark = pytest.mark.long
SITE = "smart"
GPU_USE = "import nvitop; print([(gpu.name(), gpu.memory_used() >> 30) for gpu in nvitop.Device.all()])"
HOLD_THE_GPU_AND_GROW = f"""
import simulated_gpu, subprocess
simulated_gpu.use(gb=3)
subprocess.run(["{VENV}/bin/python", "-c", {GPU_USE!r}])
b"x" * 10**9
"""
SYS_MODULE = 1 << 16


@pytest.mark.parametrize("unit", ["kubelet", "containerd"])
def test_the_nodes_daemons_run_confined(trial, unit):
    pid = trial.run("pgrep", "--exact", unit, on="k1")
    lines = trial.run("cat", f"/proc/{pid}/status", on="k1").splitlines()
    status = {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}
    assert (status["Seccomp"], int(status["CapBnd"], 16) & SYS_MODULE) == ("2", 0)
    assert trial.run("readlink", f"/proc/{pid}/ns/pid", on="k1") != str(Path("/proc/self/ns/pid").readlink())


def test_nothing_starts_on_a_node_that_is_not_confined(trial):
    script = f"mount -o remount,bind,rw /proc/sys; {CONFINED} echo started"
    done = trial.attempt("unshare", "--mount", "sh", "-ec", script, on="k1")
    assert done.stdout == ""
    assert "echo was not started, because /proc/sys is writable." in done.stderr


def test_what_runs_confined_cannot_remount_a_file_system(trial):
    script = "mount -t tmpfs scratch /mnt; echo mounted; mount -o remount,ro /mnt"
    done = trial.attempt("unshare", "--mount", *CONFINED.split(), "sh", "-ec", script, on="k1")
    assert (done.stdout, "permission denied" in done.stderr) == ("mounted\n", True)


def test_a_pod_has_its_own_gpu_and_no_more_memory_than_it_asked_for(trial):
    cluster = Cluster(trial)
    with cluster.other_pod("probe", gpus=1, command=["python3", "-c", HOLD_THE_GPU_AND_GROW]):

        def ending():
            (status,) = cluster.get("--namespace=default", "pod", "probe")["status"]["containerStatuses"]
            return status["state"].get("terminated")

        # Not by the reason OOMKilled, which containerd can learn too late.
        assert until(ending)["exitCode"] == 128 + signal.SIGKILL
        assert cluster.kubectl("logs", "--namespace=default", "probe") == "[('RTX 6000 (simulated)', 3)]"
