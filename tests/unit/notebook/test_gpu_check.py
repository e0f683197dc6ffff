"""`doctor --gpu` on made-up readings. tests/cluster runs it on the simulated driver."""

import json
import os
import sys
from itertools import count, repeat
from pathlib import Path

import pytest

from gpudesk.app.doctor.gpu_report import Gpu, model
from gpudesk.core.settings.site import GpuModel
from gpudesk_notebook.gpu_check import pytorch, readings, torch_program
from gpudesk_notebook.gpu_check.nvidia_smi import Unreadable, Values, values_in
from gpudesk_notebook.status.gpus import Reading
from support.waiting import until

MIB = 2**20
GPU = Reading("GPU-1f", "NVIDIA A40", 1000 * MIB, 46068 * MIB, 30, {7: 900 * MIB}, False)
SOUND = {"pid": 7, "version": "2.13", "has_cuda": True, "saved": True, "uuid": "1f", "is_limited": True}
SLICED = """<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd">
<nvidia_smi_log><gpu id="00000000:3B:00.0">
  <mig_devices>
    <mig_device><gpu_instance_id>2</gpu_instance_id><compute_instance_id>0</compute_instance_id>
      <fb_memory_usage><total>20096 MiB</total><used>700 MiB</used></fb_memory_usage></mig_device>
    <mig_device><gpu_instance_id>9</gpu_instance_id><compute_instance_id>0</compute_instance_id>
      <fb_memory_usage><total>4864 MiB</total><used>6 MiB</used></fb_memory_usage></mig_device>
  </mig_devices>
  <fb_memory_usage><total>40960 MiB</total><used>Insufficient Permissions</used></fb_memory_usage>
  <utilization><gpu_util>N/A</gpu_util></utilization>
</gpu></nvidia_smi_log>"""


@pytest.mark.parametrize(
    ("key", "listed", "name", "gb", "status"),
    [
        ("a100", {"name": "A100", "memory_gb": 40}, "NVIDIA A100-PCIE-40GB", 40, "ok"),
        ("a100", {"name": "A100"}, "Tesla V100-PCIE-32GB", 32, "failed"),
        ("a10", {"name": "A10"}, "NVIDIA A100-SXM4-80GB", 80, "failed"),
        ("rtx2080ti", {"name": "RTX 2080 Ti", "memory_gb": 11}, "NVIDIA GeForce RTX 2080 Ti", 10.7, "ok"),
        ("rtxa6000", {"name": "A6000"}, "NVIDIA RTX A6000", 45, "ok"),
        ("a100", {"name": "A100", "memory_gb": 80}, "NVIDIA A100-PCIE-40GB", 40, "warning"),
        ("a100", {"name": "A100", "memory_gb": 80, "shares": 4}, "NVIDIA A100-PCIE-40GB", 40, "failed"),
        ("ampere", {"name": "A40", "memory_gb": 48}, "NVIDIA A40", 45, "ok"),
        ("g2", {"name": "A40"}, "NVIDIA A40", 45, "warning"),
        ("ampere80", {"name": "AMPERE80"}, "NVIDIA A100-SXM4-80GB", 80, "ok"),
        ("a10080", {"name": "A10080"}, "NVIDIA A100-SXM4-80GB", 80, "ok"),
        ("a100_80", {"name": "A100 80"}, "NVIDIA A100-SXM4-80GB", 80, "ok"),
        ("a100_80", {"name": "A100 80"}, "NVIDIA A100-PCIE-40GB", 40, "failed"),
        ("l40s", {"name": "L40S"}, "NVIDIA L40", 45, "failed"),
        ("v100", {"name": "V100"}, "Tesla V100S-PCIE-32GB", 32, "ok"),
        ("rtx6000ada", {"name": "RTX6000ADA"}, "NVIDIA RTX 6000 Ada Generation", 48, "ok"),
        ("rtx6000ada", {"name": "RTX6000ADA"}, "Quadro RTX 6000", 24, "failed"),
        ("untyped", {"name": "GPU", "typed": False}, "Tesla T4", 15, "ok"),
        ("old1", {"name": "V100", "typed": False}, "Tesla T4", 15, "failed"),
        (
            "2g.10gb",
            {"name": "Slice", "memory_gb": 10, "slice_of": "a100"},
            "A100-40GB MIG 2g.10gb",
            9.75,
            "ok",
        ),
        (
            "2g.10gb",
            {"name": "Slice", "memory_gb": 10, "slice_of": "a100"},
            "A100-40GB MIG 1g.5gb",
            4.75,
            "failed",
        ),
        ("2g.10gb", {"name": "2G.10GB", "memory_gb": 10}, "NVIDIA A100-SXM4-40GB MIG 2g.10gb", 9.75, "ok"),
    ],
)
def test_slurms_type_and_the_cards_words_are_held_to_the_drivers(key, listed, name, gb, status):
    verdict = model(key, GpuModel(**listed), "n1", Gpu(name=name, memory_gb=gb, verdicts={}))
    assert (verdict.status, name in verdict.message) == (status, True)


def test_a_slice_is_read_by_its_ids_and_what_the_driver_withholds_is_none():
    assert values_in(SLICED, (9, 0)) == (4864, 6, None)
    assert values_in(SLICED, None) == (40960, None, None)
    with pytest.raises(Unreadable, match="does not list"):
        values_in(SLICED, (1, 0))


@pytest.mark.parametrize(
    ("theirs", "pid", "status"),
    [
        (repeat(Values(46068, 1001, 25)), 7, "ok"),
        (repeat(Values(46068, None, None)), None, "ok"),
        (iter([Values(46068, 100, 0), Values(46068, 9000, 100)]), None, "ok"),
        (repeat(Values(46068, 400, 30)), None, "failed"),
        (repeat(Values(46068, 1000, 90)), None, "failed"),
        ((Values(23034, used, 30) for used in count(990)), None, "failed"),
        ((Values(46068, used, 30) for used in count(5000, 500)), None, "warning"),
        (repeat(Values(46068, 1000, 30)), 8, "warning"),
        (repeat(Values(None, None, None)), None, "not checked"),
    ],
)
def test_the_panel_may_differ_from_nvidia_smi_only_as_a_busy_gpu_does(monkeypatch, theirs, pid, status):
    monkeypatch.setattr(readings, "PAUSE_SECONDS", 0)
    assert readings.compare(lambda: GPU, lambda: next(theirs), pid).status == status


@pytest.mark.parametrize(
    ("changes", "share", "tensor"),
    [
        ({}, "ok", "ok"),
        ({"uuid": ""}, "ok", "ok"),
        ({"uuid": "2e"}, "not checked", "failed"),
        ({"is_limited": False}, "failed", "ok"),
        ({"is_limited": None}, "not checked", "ok"),
        ({"saved": False}, "not checked", "failed"),
        ({"has_cuda": False}, "not checked", "not checked"),
        ({"saved": None, "error": "RuntimeError: no kernel image is available"}, "not checked", "failed"),
        ({"saved": None, "error": "CUDA-capable device(s) is/are busy or unavailable"}, *["not checked"] * 2),
    ],
)
def test_what_pytorch_found_is_judged(changes, share, tensor):
    outcome = pytorch.outcome_of(SOUND | changes, GPU)
    assert (outcome.share.status, outcome.tensor.status) == (share, tensor)


def script(tmp_path, text):
    (path := tmp_path / "python").write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


def test_pytorch_gets_a_small_share_and_holds_its_memory_until_the_readings_are_done(tmp_path):
    found = json.dumps(SOUND).replace("7", "'$$'")
    python = script(
        tmp_path, f"echo $GPUDESK_GPU_PART >{tmp_path}/part; echo '{torch_program.MARK}{found}'; cat"
    )
    with pytorch.tried(GPU, python, {}) as outcome:
        os.kill(outcome.pid, 0)
    until(lambda: not Path(f"/proc/{outcome.pid}").exists())
    assert 0.5 < float((tmp_path / "part").read_text()) * 45 < 0.7


def test_a_full_gpu_is_left_alone(tmp_path):
    with pytorch.tried(GPU._replace(memory_used=45000 * MIB), script(tmp_path, "exit 1"), {}) as outcome:
        assert "under 2 GB free" in outcome.tensor.message


@pytest.mark.parametrize(
    ("text", "status", "words"),
    [
        (f'exec {sys.executable} -S "$@"', "not checked", "There is no PyTorch"),
        ("echo Illegal instruction; exit 1", "failed", "Illegal instruction"),
        (None, "failed", "cannot be run"),
    ],
)
def test_a_python_without_a_working_pytorch_is_named(tmp_path, text, status, words):
    with pytorch.tried(GPU, script(tmp_path, text) if text else "/no/python", {}) as outcome:
        assert (outcome.tensor.status, words in outcome.tensor.message) == (status, True)
