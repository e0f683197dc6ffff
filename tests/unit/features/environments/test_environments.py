"""`gpudesk kernel`, on real venvs. A script plays pip."""

import json
import os
import shutil
import subprocess
import venv

import pytest
from jupyter_client.kernelspec import KernelSpecManager
from typer.testing import CliRunner

from gpudesk.core.errors import Refusal
from gpudesk.features.environments import cli, kernels

PIP = "import sys, pathlib; pathlib.Path(sys.prefix, 'pip-got').write_text(' '.join(sys.argv[1:]))"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "data"))
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)


def make(folder, **modules):
    venv.create(folder, symlinks=True)
    for name, code in (modules or {"ipykernel": "", "ipywidgets": ""}).items():
        (next(folder.glob("lib/*/site-packages")) / f"{name}.py").write_text(code)
    return folder


def kernel(*arguments):
    return CliRunner().invoke(cli.kernel, list(map(str, arguments)), catch_exceptions=False).output


def test_the_active_venv_is_added_listed_and_removed(tmp_path, monkeypatch):
    folder = make(tmp_path / "My Thesis/.venv")
    monkeypatch.setenv("VIRTUAL_ENV", str(folder))
    assert "Python (my-thesis)" in kernel("add") == kernel("add")
    assert KernelSpecManager().get_kernel_spec("my-thesis").argv[0] == str(folder / "bin/python")
    assert kernel("list") == f"my-thesis: {folder}\n"
    kernel("remove", "my-thesis")
    assert "none" in kernel("list")
    assert (folder / "bin/python").exists()


def test_a_conda_environment_is_found_by_name_and_activated(tmp_path):
    launcher = "import os; print(os.environ['FROM_CONDA'])"
    folder = make(tmp_path / "envs/vision", ipykernel="", ipywidgets="", ipykernel_launcher=launcher)
    for part in (folder / "conda-meta", folder / "etc/conda/activate.d", tmp_path / ".conda"):
        part.mkdir(parents=True)
    (folder / "etc/conda/activate.d/one.sh").write_text("export FROM_CONDA=$CONDA_PREFIX/lib")
    (tmp_path / ".conda/environments.txt").write_text(f"/gone/vision\n{folder}\n")
    kernel("add", "vision")
    spec = KernelSpecManager().get_kernel_spec("vision")
    printed = subprocess.check_output(spec.argv, env={**spec.env, "PATH": os.defpath}, text=True)
    assert printed.strip() == f"{folder}/lib"


def test_only_what_is_missing_is_installed(tmp_path):
    folder = make(tmp_path / "half", ipykernel="", pip=PIP)
    assert "Installing ipywidgets in" in kernel("add", folder)
    assert (folder / "pip-got").read_text() == "install --quiet ipywidgets>=8,<9"


def test_what_cannot_be_a_kernel_is_refused_and_leaves_none(tmp_path):
    good, broken = make(tmp_path / "good"), make(tmp_path / "broken")
    (broken / "bin/python").unlink()
    for arguments, said in [
        ([], "No environment is active"),
        ([tmp_path], "not a venv or a conda environment"),
        ([broken], "does not run on this machine"),
        ([make(tmp_path / "no-pip", ipykernel="")], "pip could not install ipywidgets"),
        ([good, "--name=../up"], "cannot be this kernel's name"),
        ([good, "--name=python3"], "cannot be this kernel's name"),
    ]:
        with pytest.raises(Refusal, match=said):
            kernel("add", *arguments)
    assert kernels.added() == {}


def test_a_kernel_from_elsewhere_is_neither_replaced_nor_removed(tmp_path):
    file = tmp_path / "data/kernels/ir/kernel.json"
    file.parent.mkdir(parents=True)
    file.write_text(json.dumps({"argv": ["R"]}))
    with pytest.raises(Refusal, match="already have a kernel ir"):
        kernel("add", make(tmp_path / "ir"))
    with pytest.raises(Refusal, match="added no kernel ir"):
        kernel("remove", "ir")
    assert json.loads(file.read_text()) == {"argv": ["R"]}


def test_the_list_says_when_an_environment_is_gone(tmp_path):
    kernel("add", make(tmp_path / "old"))
    shutil.rmtree(tmp_path / "old")
    assert "which is gone" in kernel("list")
