"""What a notebook takes from the files in a home, and what it leaves there."""

import contextlib
import json
import os
import sqlite3
import subprocess
import sys
from pathlib import Path
from unittest import mock

import nbformat
import pytest
from IPython.core.history import HistoryAccessor
from nbformat.sign import NotebookNotary

from gpudesk.adapters.slurm.job_variables import without_this_job
from gpudesk.features.environments import user_packages
from gpudesk_notebook.home import jupyter_settings, login_file
from gpudesk_notebook.home.databases import Databases
from gpudesk_notebook.job import gpu_share
from gpudesk_notebook.kernels import default_python


@pytest.fixture(autouse=True)
def home(tmp_path):
    for name in ("home", "job"):
        (tmp_path / name).mkdir()
    job = {"HOME": str(tmp_path / "home"), "GPUDESK_JOB_FOLDER": str(tmp_path / "job"), "SLURM_JOB_ID": "5"}
    with mock.patch.dict(os.environ, job, PATH=f"{tmp_path}/job/bin:/usr/bin:/bin"):
        yield tmp_path / "home"


@pytest.mark.parametrize(
    ("text", "why"),
    [("exec sh", "replaces"), ("exit 0", "ends"), ("set -e; false", "ends"), ("sleep 60", "took more than")],
)
def test_a_login_file_that_does_not_come_back_is_ignored_and_named(home, monkeypatch, text, why):
    monkeypatch.setattr(login_file, "SECONDS", 1 if "sleep" in text else 60)
    (home / ".profile").write_text(f"export EARLY=1; {text}")
    login = login_file.read()
    assert login.remark.startswith("~/.profile was ignored") and why in login.remark
    assert "EARLY" not in login.environment(os.environ)


def test_a_fifo_is_no_login_file(home):
    os.mkfifo(home / ".bash_profile")
    assert "not a file" in login_file.read().remark


def test_a_login_file_changes_all_but_the_jobs_own(home):
    (home / ".bash_login").write_text(
        "read answer; cd /; set -u -- a; unset SLURM_JOB_ID\n"
        "export PATH=/mine CUDA_VISIBLE_DEVICES=3 SLURM_ACCOUNT=lab MINE='a\nb'\nif then"
    )
    (home / ".profile").write_text("exit")
    login_file.read()
    found = login_file.saved().environment(os.environ)
    assert found["PATH"] == f"{home.parent}/job/bin:/mine:/usr/bin:/bin"
    assert (found["MINE"], found["SLURM_ACCOUNT"]) == ("a\nb", "lab")
    assert found["SLURM_JOB_ID"] == "5" and "CUDA_VISIBLE_DEVICES" not in found


def test_a_new_job_inherits_nothing_of_this_one(home):
    own = {"SLURM_MEM_PER_NODE": "1", "JUPYTERHUB_API_TOKEN": "t", "PYTHONPATH": "/x/share_startup"}
    share = {"GPUDESK_GPU_PART": "0.2", "CUPY_GPU_MEMORY_LIMIT": "1"}
    kept = {"SLURM_CONF": "/c", "SBATCH_ACCOUNT": "lab", "HOME": "/h"}
    found = without_this_job({**own, **share, **kept, "GPUDESK_JOB_FOLDER": "/j", "PATH": "/j/bin:/bin"})
    assert found == {**kept, "PATH": "/bin"}


def test_only_harmless_jupyter_settings_are_taken(home):
    (home / "jupyter_server_config.py").write_text(
        "c.ServerApp.certfile = '/gone'\nc.ContentsManager.allow_hidden = True\n"
        "c.FileContentsManager.pre_save_hook = print\nc.MappingKernelManager.cull_interval = 'often'"
    )
    (home / "jupyter_config.json").write_text("{")
    os.mkfifo(home / "jupyter_lab_config.py")
    settings, remarks = jupyter_settings.read(home)
    assert settings == {("ContentsManager", "allow_hidden"): True}
    assert [remark.partition(":")[0] for remark in remarks] == [
        "~/jupyter_config.json was ignored",
        "In ~/jupyter_server_config.py, ServerApp.certfile and 2 more cannot work here, and had to be ignored.",
        "~/jupyter_lab_config.py was ignored",
    ]


def test_two_notebooks_at_once_both_keep_their_trust_and_history(home, tmp_path):
    def work(folder, history, text):
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(text)])
        with NotebookNotary(data_dir=str(folder)) as notary:
            notary.sign(notebook)
        shell = "import sys, IPython; IPython.start_ipython(['--simple-prompt', sys.argv[1]])"
        history.parent.mkdir(exist_ok=True)
        command = [sys.executable, "-c", shell, f"--HistoryManager.hist_file={history}"]
        subprocess.run(command, input=f"{text}\n", text=True, capture_output=True, check=True)
        return notebook

    history = home / "profile_default/history.sqlite"
    notebooks, jobs = [work(home, history, "before = 0")], {}
    for name in ("one", "two"):
        (tmp_path / name).mkdir()
        os.environ["GPUDESK_JOB_FOLDER"] = str(tmp_path / name)
        jobs[name] = Databases(home, home)
    for name, job in jobs.items():
        notebooks.append(work(tmp_path / name, tmp_path / name / "history.sqlite", f"{name} = 1"))
        job.save()
    (tmp_path / "one/history.sqlite").touch()
    jobs["one"].save()
    with NotebookNotary(data_dir=str(home)) as notary:
        assert all(map(notary.check_signature, notebooks))
    with HistoryAccessor(hist_file=history) as past:
        assert [line for _, _, line in past.search("*")] == ["before = 0", "one = 1", "two = 1"]
    with contextlib.closing(sqlite3.connect(home / "nbsignatures.db")) as database:
        assert database.execute("SELECT count(*) FROM nbsignatures").fetchone() == (3,)


def test_packages_are_kept_apart_and_the_bases_programs_see_them(home):
    def python(name, *arguments):
        return subprocess.check_output(
            [sys.executable, "-I", user_packages.__file__, name, *arguments], text=True
        )

    where = "import json, site, sys, numpy; print(json.dumps([site.getusersitepackages(), sys.path]))"
    local = home / ".local/lib" / user_packages.VERSION / "site-packages"
    local.mkdir(parents=True)
    own, path = json.loads(python("cluster", "python", "-c", where))
    assert str(local) not in path and own not in json.loads(python("image-a", "python", "-c", where))[1]
    Path(own, "mine.py").write_text("def test_it(): print('found')")
    assert "found" in python(
        "cluster", "pytest", "-s", "-c/dev/null", "-pno:cacheprovider", "--pyargs", "mine"
    )
    user_packages.reset("cluster")
    assert not user_packages.has_any("cluster") and python("cluster", "python", "-c", where)


def test_a_log_in_a_full_home_ends_nothing(home):
    (home / ".gpudesk").touch()
    logging = "from gpudesk_notebook.job.job_log import *; tolerate_full_disk(); print('a'); print(end='b')"
    with Path("/dev/full").open("w") as full:
        for arguments in (["-c", logging], [user_packages.__file__, "cluster", "python", "-c", ""]):
            assert (
                subprocess.run([sys.executable, "-I", *arguments], stdout=full, stderr=full).returncode == 0
            )


def test_a_shell_that_opened_without_room_gets_the_venv_once_there_is(home):
    (home / ".gpudesk").touch()
    default_python.choose(None, {})
    (folder,) = default_python.folders_for_shell()
    (home / ".gpudesk").unlink()
    prefix = subprocess.check_output([f"{folder}/python", "-c", "import sys; print(sys.prefix)"], text=True)
    assert prefix.startswith(f"{home}/{user_packages.ROOT}/")


def test_a_shares_limit_reaches_a_torch_that_was_looked_up_first(home):
    (home / "torch.py").write_text(
        "class cuda:\n    _lazy_call = lambda call: call()\n    set_per_process_memory_fraction = print"
    )
    code = "import importlib.util; importlib.util.find_spec('torch'); import torch"
    env = os.environ | gpu_share.defaults(2.4, 4)
    assert subprocess.check_output([sys.executable, "-c", code], env=env, cwd=home, text=True) == "0.208\n"


def test_a_run_keeps_an_activated_environment_ahead_of_the_default_python(home):
    own = user_packages.folders_for_path("cluster")
    earlier = f"{home}/{user_packages.ROOT}/cluster/python3.9-arm/bin"
    assert default_python.path_for_run("/venv/bin:/usr/bin").split(":") == ["/venv/bin", *own, "/usr/bin"]
    assert default_python.path_for_run(f"{earlier}:/tools:/bin").split(":") == [*own, "/tools", "/bin"]
