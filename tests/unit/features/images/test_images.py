"""The image store and the kernel's command. A script plays Apptainer."""

import json
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

from gpudesk.adapters.storage import images
from gpudesk.adapters.storage.images import installed
from gpudesk.app.site import load_site
from gpudesk.core.errors import Refusal
from gpudesk.core.notebook_image import NotebookImage
from gpudesk.features.images import install, kernel_check, kernel_command
from gpudesk.features.images.catalogue import recipes
from gpudesk_notebook.kernels import apptainer as in_image
from gpudesk_notebook.kernels import default_python

# `build -- TARGET SOURCE` writes half an image from "bad:", and `exec` runs its command on this machine.
APPTAINER = """#!/bin/sh
if [ "$1" = build ]; then echo "$4" >"$3"; [ "$4" != bad: ]; exit; fi
while [ "$1" != /bin/sh ]; do shift; done
exec "$@"
"""


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "OWNER", os.geteuid())
    program(tmp_path, "apptainer", APPTAINER)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    site = load_site("salzburg")
    return site.model_copy(update={"storage": site.storage.model_copy(update={"shared": str(tmp_path)})})


def program(folder, name, script):
    (folder / name).write_text(script)
    (folder / name).chmod(0o755)


def sif(data=b"data"):
    return install.SIF_HEADER.pack(b"SIF_MAGIC", install.SIF_HEADER.size, len(data)) + data


def test_a_new_version_leaves_the_old_file_and_keeps_the_title(site, tmp_path):
    assert installed(site) == {}
    (tmp_path / "first.sif").write_bytes(sif())
    first = install.import_image(site, "course", str(tmp_path / "first.sif"), "Vision", "For the course.")
    second = install.import_image(site, "course", "oci-archive:second.tar")
    assert installed(site) == {"course": first._replace(path=second.path)}
    assert Path(first.path).read_bytes() == sif() != Path(second.path).read_bytes()


def test_a_failed_build_changes_nothing(site):
    image = install.build(site, "base")
    assert image.title == recipes()["base"].title
    with pytest.raises(Refusal, match="nothing has changed"):
        install.import_image(site, "base", "bad:")
    assert installed(site) == {"base": image}
    assert len(list(Path(image.path).parent.iterdir())) == 2


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("../up", sif(), "cannot be an image's name"),
        ("one", b"text", "not a .sif image"),
        ("one", sif()[:-1], "cut short"),
        ("one", None, "There is no file"),
    ],
)
def test_a_bad_import_is_refused(site, tmp_path, name, content, cause):
    if content:
        (tmp_path / "source").write_bytes(content)
    with pytest.raises(Refusal, match=cause):
        install.import_image(site, name, str(tmp_path / "source"))
    assert installed(site) == {}


def test_a_folder_that_others_could_have_filled_is_not_trusted(site, tmp_path, monkeypatch):
    install.build(site, "base")
    folder = images.folder_of(site)
    with monkeypatch.context() as patch:
        patch.setattr(images, "OWNER", os.geteuid() + 1)
        assert installed(site) == {}
    folder.chmod(0o777)
    assert installed(site) == {}
    with pytest.raises(Refusal, match="only root may change"):
        install.build(site, "base")
    folder.chmod(0o755)
    folder.symlink_to(folder.rename(tmp_path / "elsewhere"))
    assert installed(site) == {}


def test_every_catalogue_entry_has_a_recipe():
    assert all(images.NAME.fullmatch(name) and recipe.file.is_file() for name, recipe in recipes().items())


def test_check_asks_a_real_kernel_and_says_why_none_starts(site, tmp_path, monkeypatch):
    monkeypatch.setattr(kernel_check, "_without_root", lambda *_: {})
    image = install.build(site, "base")
    program(tmp_path, "python3", f'#!/bin/sh\nexec {sys.executable} "$@"')
    assert kernel_check.check(image)["Python"] == sys.version.split()[0]
    program(tmp_path, "python3", "#!/bin/sh\necho No module named ipykernel; exit 1")
    with pytest.raises(Refusal, match="No module named ipykernel"):
        kernel_check.check(image)


@pytest.fixture
def job(tmp_path):
    (tmp_path / "job").mkdir()
    with mock.patch.dict(os.environ, GPUDESK_JOB_FOLDER=str(tmp_path / "job")):
        yield tmp_path / "job"


def test_a_command_gets_the_jobs_folders_python_path_and_driver(site, tmp_path, job, monkeypatch):
    image, extra = install.build(site, "base"), tmp_path / "extra"
    extra.mkdir()
    os.environ["PYTHONPATH"] = f"{extra}:/missing"
    monkeypatch.setattr(kernel_command, "NVIDIA_DRIVER", extra)
    command = in_image.command(image.path)
    assert {"--nv", image.path, *(f"--bind={folder}" for folder in (tmp_path, job, extra))} <= set(command)
    assert "--bind=/missing" not in command
    program(tmp_path, "apptainer", APPTAINER.replace("exec ", "PYTHONPATH=/images-own exec "))
    inside = subprocess.check_output([*command, "printenv", "PYTHONPATH"], text=True)
    assert inside.strip() == f"{extra}:/missing:{in_image.PANEL_FOLDER}:/images-own"


def test_the_images_other_kernels_run_in_it_and_a_faulty_one_is_left_out(site, tmp_path, job):
    image, prefix = install.build(site, "r"), tmp_path / "prefix"
    r = {"argv": ["R", "--args", "{connection_file}"], "display_name": "R", "env": {"R_LIBS": "/r"}}
    for name, content in {"ir": json.dumps(r), "faulty": "{"}.items():
        (prefix / "share/jupyter/kernels" / name).mkdir(parents=True)
        (prefix / "share/jupyter/kernels" / name / "kernel.json").write_text(content)
    (prefix / "bin").mkdir()
    program(prefix / "bin", "python3", "")
    os.environ.update(PATH=f"{prefix}/bin:{os.environ['PATH']}", JUPYTER_PATH="/site")
    default_python.choose(NotebookImage(image.name, "Statistics", image.path), {})
    default_python.offer_kernels()
    assert os.environ["JUPYTER_PATH"] == f"{job}/jupyter:/site"
    assert not (job / "jupyter/kernels/faulty").exists()
    spec = json.loads((job / "jupyter/kernels/ir/kernel.json").read_text())
    assert spec["argv"] == default_python.command(*r["argv"])
    assert (spec["display_name"], spec["env"]["R_LIBS"]) == ("R (Statistics)", "/r")
