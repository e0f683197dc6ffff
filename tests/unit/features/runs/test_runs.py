"""A run's request, and its real script in a real shell."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from gpudesk.adapters.slurm import run_states
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.run_files import Files
from gpudesk.adapters.slurm.run_request import OUT_OF_TIME, Run, run_script
from gpudesk.app.site import load_site
from gpudesk.core.errors import Refusal
from gpudesk.features.runs import command_check
from gpudesk.policy.offers import offers_for
from gpudesk.policy.runs import Schedule, plan_run, read_array

HANDLING = "import signal, sys; signal.signal(10, lambda *_: sys.exit('saved')); print('up'); input()"


def plan(group="faculty", site="salzburg", command=("true",), nodes=1, left=None, array=None, **options):
    site = load_site(site)
    more = {"images": {}, "data": {}, "command": command, "folder": "/", "nodes": nodes}
    more |= {"schedule": Schedule(*read_array(array))} if array else {}
    return plan_run(site, offers_for(site, [group]), options, left or {}, **more)


@pytest.mark.parametrize(
    ("asked", "gets"),
    [
        ({}, ("", 0, 1)),
        ({"gpus": 2}, ("rtx2080ti", 2, 8)),
        ({"profile": "a6000"}, ("a6000", 1, 4)),
        ({"gpus": 1, "cpus": "16"}, ("a6000", 1, 16)),
        ({"site": "stars", "group": "members", "gpus": 2}, ("gtx1080ti", 2, 8)),
    ],
)
def test_the_profile_follows_from_the_gpus(asked, gets):
    resources = plan(**asked).resources
    assert (resources.gpu_model, resources.gpus, resources.cpus) == gets


@pytest.mark.parametrize(
    ("asked", "said"),
    [
        ({"image": "base"}, "not installed"),
        ({"gpus": 9}, "1 to 8"),
        ({"nodes": 2}, "cannot have 2 nodes"),
        ({"hours": "49"}, "48 hours"),
        ({"group": "students", "gpus": 1, "left": {"gpudesk-students": 0}}, "used up"),
        ({"group": "visitors", "gpus": 1}, "None of your groups"),
        *(
            ({"array": text}, "will not do for --array")
            for text in ("5-1", "1-", "a", "1,,2", "1-9%0", "1-9:0")
        ),
        ({"array": "0-999999999"}, "1,000 tasks"),
        ({"command": ["a.ipynb", "-x"]}, "no arguments"),
        ({"command": ["x" * 10_001]}, "Put it in a script"),
    ],
)
def test_a_request_is_refused(asked, said):
    with pytest.raises(Refusal, match=said):
        plan(**asked)


@pytest.mark.parametrize(
    ("asked", "tasks", "at_once"),
    [
        ({"group": "students", "gpus": 1, "array": "1-3%9"}, [1, 2, 3], 1),
        ({"gpus": 1, "array": "0-20:10, 5,5"}, [0, 5, 10, 20], 4),
        ({"gpus": 1, "array": "7%999"}, [7], 32),
        ({"array": "7"}, [7], 3),
        ({"array": "7%9"}, [7], 4),
    ],
)
def test_a_sweep_runs_as_many_at_once_as_the_rules_allow_less_a_notebook(asked, tasks, at_once):
    run = plan(**asked).run
    assert (run.tasks, run.at_once) == (tasks, at_once)


def start(tmp_path, *command, **changes):
    python = tmp_path / "odd $(name) python"
    python.write_text(f'#!/bin/sh\nshift; exec {sys.executable} "$@"\n')
    python.chmod(0o755)
    run = Run(list(command), str(tmp_path), str(python), "/data", None, {}, None, 1, 2)._replace(**changes)
    (tmp_path / "job").write_text(run_script(run, str(tmp_path / "ab.done"), is_login=False))
    env = os.environ | {"SLURM_JOB_ID": str(os.getpid()), "SLURMD_NODENAME": "c1", "HOME": str(tmp_path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(["bash", tmp_path / "job"], env=env, text=True, **pipes)


def test_the_words_of_a_command_arrive_unchanged(tmp_path):
    words = ["a b", "$(id)", "'\"", "#SBATCH\n#SBATCH --x", "ä"]
    assert start(tmp_path, "printf", "%s|", *words).communicate()[0] == "|".join([*words, ""])
    assert (tmp_path / "ab.done").exists()


@pytest.mark.parametrize(("command", "code"), [(["none"], 127), (["sh", "-c", "kill -9 $$"], 137)])
def test_the_exit_code_is_a_shells(tmp_path, command, code):
    assert start(tmp_path, *command).wait() == code


def test_the_warning_reaches_only_the_programs_that_handle_it(tmp_path):
    job = start(tmp_path, "sh", "-c", '"$0" -c "$1"; echo shell lives', sys.executable, HANDLING)
    assert job.stdout.readline() == "up\n"
    job.send_signal(signal.SIGUSR1)
    assert job.stdout.read().splitlines()[1:] == ["saved", "shell lives"]


@pytest.mark.parametrize(
    ("minutes_left", "words"), [(2, "out of time, ended after the warning"), (60, "finished")]
)
def test_a_run_that_leaves_at_the_time_limits_warning_is_not_finished(
    tmp_path, monkeypatch, minutes_left, words
):
    monkeypatch.setenv("SLURM_JOB_END_TIME", str(int(time.time()) + 60 * minutes_left))
    job = start(tmp_path, sys.executable, "-c", HANDLING.replace("'saved'", "0"))
    assert job.stdout.readline() == "up\n"
    job.send_signal(signal.SIGUSR1)
    assert job.wait() == OUT_OF_TIME * (words != "finished")
    ended = run_states.as_it_ended(Files(tmp_path, "1", "ab"), Job("1", 0, "COMPLETED"))
    assert (run_states.in_words(ended), run_states.exit_code(ended)) == (words, int(words != "finished"))


@pytest.mark.parametrize(
    ("line", "outcome"),
    [
        ("train.py -v", "python3 train.py -v"),
        ("job.sh", "bash job.sh"),
        ("python -m other.py", "python -m other.py"),
        ("python /opt/in-image.py", "python /opt/in-image.py"),
        ("nvidia-smi", "nvidia-smi"),
        ("trian.py", "no file trian.py. Did you mean train.py?"),
        ("python3 -u trian.py", "no file trian.py"),
        ("torchrun src/train.py", "no file src/train.py. Check"),
        ("torchrun --nproc_per_node 1 trian.py", "no file trian.py"),
        ("python /shared/trian.py", "no file /shared/trian.py"),
        ("pyhton train.py", "no program pyhton"),
        ("python train.py out.py", "python train.py out.py"),
        ("./missing", "no file ./missing"),
        ("x.ipynb", "no notebook x.ipynb"),
    ],
)
def test_a_missing_script_is_found_before_the_queue(tmp_path, monkeypatch, line, outcome):
    monkeypatch.chdir(tmp_path)
    for name in ("train.py", "job.sh"):
        Path(name).touch()
    if outcome.startswith("no "):
        with pytest.raises(Refusal, match=re.escape(outcome)):
            command_check.runnable(line.split(), "/shared")
    else:
        assert command_check.runnable(line.split(), "/shared") == outcome.split()


def test_an_option_after_the_command_is_not_lost_silently():
    for late in (["--gpus", "1"], ["--hours=3"]):
        with pytest.raises(Refusal, match="stands after train"):
            command_check.check_order(["gpudesk", "run"], ["train.py", *late])
    assert "--data goes to train.py" in command_check.check_order(["run"], ["train.py", "--data", "x"])
    for before in (["run", "--"], ["run", "--gpus", "2"]):
        assert command_check.check_order(before, ["train.py", "--gpus", "2"]) == ""


def notebook(kernel, source):
    cell = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None, "source": source}
    metadata = {"kernelspec": {"name": kernel, "display_name": kernel}}
    return json.dumps({"cells": [cell], "metadata": metadata, "nbformat": 4, "nbformat_minor": 4})


@pytest.mark.parametrize(
    ("content", "code", "said"),
    [
        (notebook("python3", "import os; print(os.environ['PET_NPROC_PER_NODE']); 6 * 7"), 0, "2\n42\n"),
        (notebook("gone", "1"), 1, "There is no kernel gone"),
        ("[1]", 1, "cannot be read as a notebook"),
    ],
    ids=["runs", "no kernel", "no notebook"],
)
def test_a_notebook_runs_or_says_why_not(tmp_path, content, code, said):
    (tmp_path / "n.ipynb").write_text(content)
    job = start(tmp_path, "n.ipynb")
    output = job.communicate()[0]
    assert job.returncode == code and said in output and "Traceback" not in output, output
