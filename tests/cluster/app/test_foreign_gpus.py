"""The file that `init` wrote for the site foreign, and `doctor --gpu`, against the simulated driver."""

import json

import pytest
from playwright.sync_api import expect

from gpudesk_trial.layout import venv

SITE = "foreign"
WHERE = "import os, subprocess; print(os.environ['SLURMD_NODENAME'], subprocess.getoutput('nvidia-smi -L'))"
SLICES = "4864 MIG-00000000-0000-0000-0000-00000000000{0} NVIDIA A100-PCIE-40GB MIG 1g.5gb\n"


def doctor(trial, *options, **where):
    done = trial.attempt(f"{venv()}/bin/gpudesk", "doctor", "--json", "--gpu", *options, **where)
    assert done.stdout, done.stderr
    checks = json.loads(done.stdout)["checks"]
    return {
        (c["check"], c["server"]): f"{c['status']}: {c['message']}" for c in checks if "gpu" in c["check"]
    }


def on_gpu02(trial, script):
    trial.run("sh", "-ec", script, on="gpu02")


def test_each_card_starts_on_the_gpu_that_it_names(trial, hub, visit):
    cards = {
        "cpu": ("student5", "whatever RAM its node has free", "old01 No devices"),
        "gpu": ("student1", "GPU", "gpu01 GPU 0: Tesla T4"),
        "a100": ("student2", "A100", "gpu02 GPU 0: NVIDIA A100"),
        "v100": ("student3", "V100", "gpu02 GPU 0: Tesla V100"),
    }
    page = visit("student4")
    for profile, (user, promise, _) in cards.items():
        expect(page.card(profile)).to_contain_text(promise)
        hub.submit(user, profile=profile)
    page.screenshot("foreign-cards")
    for user, _, found in cards.values():
        hub.until_ready(user)
        assert hub.kernel(user).run(WHERE).startswith(found)


@pytest.mark.long
def test_the_card_for_untyped_gpus_waits_and_takes_no_other_model(trial, hub):
    trial.run("scontrol", "update", "nodename=gpu01", "state=drain", "reason=test")
    try:
        job_id = hub.submit("student1", profile="gpu")
        hub.start("student2", profile="a100")
        assert trial.run("squeue", "-h", "-j", job_id, "-o", "%T") == "PENDING"
    finally:
        trial.run("scontrol", "update", "nodename=gpu01", "state=resume")


@pytest.mark.long
def test_doctor_runs_a_job_on_each_model_and_finds_a_swapped_one(trial):
    found = doctor(trial)
    for model, name in {"untyped": "Tesla T4", "a100": "NVIDIA A100", "v100": "Tesla V100"}.items():
        assert found["gpu-model", model].startswith("ok") and name in found["gpu-model", model], found
        assert found["gpu-isolation", model].startswith("ok: A job with 1 GPU can open 1 of the 4"), found
        assert found["gpu-readings", model].startswith("ok"), found
        assert found["gpu-tensor", model].startswith("not checked: There is no PyTorch"), found
    swap = "cd /run/simulated-gpus; mv 2/model 2/was; cp 0/model 2/model; sed -i 2s/$/0/ 2/model"
    on_gpu02(trial, swap)
    try:
        found = doctor(trial, "--as", "student1")
    finally:
        on_gpu02(trial, "cd /run/simulated-gpus; mv 2/was 2/model")
    assert found["gpu-model", "a100"].startswith("failed: A job that asks for gpu:a100 gets Tesla V100"), (
        found
    )


def test_a_machines_gpus_are_checked_without_slurm_even_when_busy_or_sliced(trial):
    slices = SLICES.format(1) + SLICES.format(2)
    on_gpu02(trial, f"cd /run/simulated-gpus; printf '{slices}' >3/slices; echo 31500 97 >1/1")
    try:
        found = doctor(trial, "--here", user="nobody", on="gpu02")
    finally:
        on_gpu02(trial, "cd /run/simulated-gpus; rm 3/slices 1/1")
    readings = [found["gpu-readings", f"GPU {number}"] for number in range(5)]
    assert all(each.startswith("ok") for each in readings), found
    assert "31500 MiB used, 97% load" in readings[1]
    assert "MIG 1g.5gb with 4.8 GB" in found["gpu-model", "GPU 4"]
    assert "no working NVIDIA driver" in doctor(trial, "--here")["gpu-model", None]
