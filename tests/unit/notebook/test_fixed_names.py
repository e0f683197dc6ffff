"""What users' code, and jobs from before an upgrade, reach by name or by path."""

import json
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest

import gpudesk_notebook
from gpudesk.data import read_only

PACKAGE = Path(gpudesk_notebook.__file__).parent


@pytest.mark.parametrize(
    "path",
    [
        *("start.py", "run.py", "plot_server.py", "visdom.py", "widget.py", "live_panel.py", "plots.svg"),
        *("share_startup/sitecustomize.py", "lab/gpudesk/static/panel.css"),
        *(
            "kernels/default_python.py",
            "tools/terminal.py",
            "tools/gpu_terminal.py",
            "tools/sbatch_wrapper.py",
        ),
    ],
)
def test_what_running_jobs_reach_is_still_there(path):
    assert (PACKAGE / path).is_file()


def test_no_module_hides_a_documented_function():
    modules = {module.name for module in pkgutil.iter_modules([str(PACKAGE)])}
    assert "widget" in modules and not modules & set(gpudesk_notebook.__all__)


def test_the_extension_is_prebuilt_and_bundles_no_library():
    folder = PACKAGE / "lab/gpudesk"
    assert (
        folder / json.loads((folder / "package.json").read_text())["jupyterlab"]["_build"]["load"]
    ).is_file()
    assert json.loads((folder / "static/third-party-licenses.json").read_text()) == {"packages": []}


def test_data_sets_are_made_read_only_by_a_python_without_site_packages(tmp_path):
    def run(*command):
        program = [sys.executable, "-I", "-S", read_only.__file__, tmp_path, "--", *command]
        return subprocess.run(program, capture_output=True, text=True, env={"PATH": "/usr/bin:/bin"})

    assert "Read-only file system" in run("touch", tmp_path / "new").stderr
    missing = run("no-such-program")
    assert (missing.returncode, missing.stderr) == (
        127,
        "gpudesk: no-such-program: No such file or directory.\n",
    )
