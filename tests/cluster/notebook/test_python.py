"""Cell, terminal and run have one Python, to which the user can add, and no personal file keeps it from starting."""

import json

import pytest
from playwright.sync_api import expect

from gpudesk_trial.machines import INTERFACE
from support.waiting import until

NESTED = """#!/bin/bash
#SBATCH -p rtx2080ti -t 2 --mem-per-cpu=500M -o child.out
srun echo step ran
python w.py; env
"""
SCRIPT = "import sys, cowsay, numpy; print(sys.prefix)"
HAS = "import importlib.util as u; print(*[n for n in ('cowsay', 'tabulate', 'tqdm') if u.find_spec(n)])"
SOUND = "umask 027; export MODULE_LOADED=yes PATH=$HOME/tools:$PATH; alias hello='echo from alias'\n"


@pytest.fixture
def student(trial, hub):
    """Someone new, whose home no other test has touched."""
    name = trial.new_person("students")
    until(lambda: INTERFACE.path(f"/home/{name}").exists())
    return name


def put(trial, user, path, text):
    trial.run("sh", "-c", 'mkdir -p "$(dirname "$0")"; cat >"$0"', path, user=user, stdin=text)


def notes(kernel):
    return kernel.run("from gpudesk_notebook.status import status_file; print(status_file.read()['remarks'])")


def test_a_student_installs_packages_for_cell_terminal_and_run_and_resets_them(trial, hub, visit, student):
    put(trial, student, "w.py", SCRIPT)
    hub.start(student)
    kernel, terminal = hub.kernel(student), hub.terminal(student)
    assert "Successfully installed cowsay" in kernel.run("import pandas, matplotlib\n%pip install cowsay")
    assert "Successfully installed tqdm" in kernel.run("%pip install --user tqdm")
    assert "Successfully installed tabulate" in terminal.run("pip install tabulate")
    python = kernel.run(SCRIPT)
    assert python.startswith(f"/home/{student}/")
    assert terminal.run("python w.py") == terminal.run("ipython w.py") == python
    assert python in terminal.run("echo 'python w.py' | bash -li")
    assert "jupyterlab" in terminal.run("jupyter --version") and "moo" in terminal.run("cowsay -t moo")
    ran = terminal.run("gpudesk run --wait w.py")
    assert "gets no GPU" in ran and f"\n{python}\n" in ran, ran
    assert trial.run("gpudesk", "run", "--wait", "w.py", user=student) == python
    assert kernel.run(f"print(len('{'x' * 30_000_000}'))") == "30000000"

    put(trial, student, "nested.sbatch", NESTED)
    kernel.run("!sbatch --wait nested.sbatch")
    child = trial.run("cat", "child.out", user=student)
    assert child.startswith(f"step ran\n{python}\n") and "JUPYTERHUB_API_TOKEN" not in child, child
    assert kernel.run("!srun printenv SLURM_JOB_ID") == hub.job_id(student)
    hub.stop(student)

    hub.start(student, image="base")
    kernel, terminal = hub.kernel(student), hub.terminal(student)
    assert kernel.run(HAS) == ""
    assert "Successfully installed cowsay" in kernel.run("%pip install cowsay")
    in_image = kernel.run(SCRIPT)
    assert in_image != python and terminal.run("python w.py") == in_image
    assert "moo" in terminal.run("cowsay -t moo") and "moo" in hub.terminal(student).run("env cowsay -t moo")
    ran = terminal.run("gpudesk run --wait w.py")
    assert "in the image base" in ran and f"\n{in_image}\n" in ran, ran
    assert "They are removed" in terminal.run("gpudesk packages reset --yes")
    assert hub.kernel(student).run(HAS) == ""
    hub.stop(student)

    # A package that breaks every kernel.
    put(trial, student, f"{python}/lib/python3.13/site-packages/traitlets.py", "1 / 0")
    hub.start(student)
    assert hub.terminal(student).run(f'python -c "{HAS}"') == "cowsay tabulate tqdm"
    person = visit(student)
    person.open_notebook(hub, student)
    expect(person.run_cell("print(6 * 7)")).to_contain_text("42")
    person.screenshot("broken-packages")
    person.toast("died with the packages that you installed").get_by_role("button", name="Reset").click()
    person.page.get_by_role("dialog").get_by_role("button", name="Remove").click()
    expect(person.toast("Your own packages are removed")).to_be_visible()
    assert hub.kernel(student).run(f"import sys; print(sys.prefix); {HAS}") == python


def test_no_personal_file_keeps_a_notebook_from_starting(trial, hub, visit):
    files = {
        "exec": {".bash_profile": "exec /bin/dash -l"},
        "path": {
            ".bash_profile": "export PATH=$HOME/bin",
            ".jupyter/jupyter_server_config.py": 'c.ServerApp.root_dir = "/gone"',
            ".jupyter/jupyter_lab_config.py": "import os; os._exit(3)",
            ".jupyter/jupyter_server_config.json": json.dumps(
                {"ServerApp": {"ip": "127.0.0.1"}, "ContentsManager": {"allow_hidden": True}}
            ),
            ".jupyter/lab/workspaces/default-37a8.jupyterlab-workspace": "",
            ".local/share/jupyter/kernels/python3/kernel.json": '{"argv": ["/gone"], "display_name": "Old"}',
            ".local/share/jupyter/labextensions/old/package.json": "{",
            ".local/share/jupyter/nbsignatures.db": "damaged",
        },
        "cuda": {
            ".bash_profile": f"export CUDA_VISIBLE_DEVICES=7; {SOUND}",
            ".ipython/profile_default/startup/00.py": "import os; os._exit(1)",
        },
        "python": {
            ".bash_profile": "export PYTHONHOME=/gone PYTHONPATH=~/old\n[[ $- != *i* ]] || exec dash -l\n",
            "old/traitlets.py": "print 'Python 2'",
        },
    }
    people = dict(zip(files, trial.new_people(*[["students"]] * len(files)), strict=True))
    for kind, name in people.items():
        until(lambda name=name: INTERFACE.path(f"/home/{name}").exists())
        for path, text in files[kind].items():
            put(trial, name, path, text)
        if kind == "exec":
            closed = "mkdir -p .local/share/jupyter/kernels; chmod 0 .local/share/jupyter/kernels"
            trial.run("sh", "-ec", f"ln -s /gone .ipython; ln -s /root/closed .jupyter; {closed}", user=name)
        hub.submit(name)
    kernels, terminals = {}, {}
    for kind, name in people.items():
        hub.until_ready(name)
        kernels[kind], terminals[kind] = hub.kernel(name), hub.terminal(name)
        assert kernels[kind].run("import shutil; print(bool(shutil.which('squeue')))") == "True"

    for file in (".bash_profile", ".ipython", ".jupyter", ".local/share/jupyter/kernels"):
        assert f"~/{file} was ignored" in notes(kernels["exec"])
    assert terminals["exec"].run("python -c 'import pandas; print(1)'") == "1"
    assert "~/.bash_profile was ignored" in terminals["exec"].greeting

    shown = "$CUDA_VISIBLE_DEVICES $MODULE_LOADED $(umask) $(echo $PATH | grep -c /tools:)"
    assert kernels["cuda"].run(f"import os; os.system('echo {shown} >seen'); print(open('seen').read())") == (
        "0 yes 0027 1"
    )
    assert terminals["cuda"].run(f"echo {shown}; hello") == "0 yes 0027 1\nfrom alias"
    until(lambda: "~/.ipython/profile_default" in notes(kernels["cuda"]))
    assert "sets CUDA_VISIBLE_DEVICES" in notes(kernels["cuda"])

    until(lambda: "died with what ~/.bash_profile sets" in notes(kernels["python"]))
    assert terminals["python"].run("python -c 'import traitlets; print(1)'") == "1"

    assert terminals["path"].run("ls /bin/sh") == "/bin/sh"
    assert hub.request("GET", f"/user/{people['path']}/api/contents/.bash_profile").ok
    person = visit(people["path"])
    person.open_notebook(hub, people["path"])
    for text in ("jupyter_server_config.py, ServerApp.root_dir", "jupyter_lab_config.py was", "ServerApp.ip"):
        expect(person.page.locator("#gpudesk-details")).to_contain_text(text)
    expect(person.toast("jupyter_server_config.py")).to_be_attached()
    person.screenshot("ignored-files")
