"""No file in a home keeps a notebook from starting."""

import json

import pytest
from playwright.sync_api import expect

from support.waiting import until

SHARES_JOBS = True
SOUND = "umask 027; export MODULE_LOADED=yes PATH=$HOME/tools:$PATH; alias hello='echo from alias'\n"
FILES = {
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


def notes(kernel):
    return kernel.run("from gpudesk_notebook.status import status_file; print(status_file.read()['remarks'])")


@pytest.fixture(scope="module")
def people(trial, hub, site):
    """Someone with a notebook for each kind of broken home."""
    people = dict(zip(FILES, trial.new_people(*[["students"]] * len(FILES)), strict=True))
    for kind, name in people.items():
        for path, text in FILES[kind].items():
            trial.put(name, path, text)
        if kind == "exec":
            closed = "mkdir -p .local/share/jupyter/kernels; chmod 0 .local/share/jupyter/kernels"
            trial.run("sh", "-ec", f"ln -s /gone .ipython; ln -s /root/closed .jupyter; {closed}", user=name)
        hub.submit(name)
    return people


def kernel_and_terminal(hub, name):
    hub.until_ready(name)
    kernel, terminal = hub.kernel(name), hub.terminal(name)
    assert kernel.run("import shutil; print(bool(shutil.which('squeue')))") == "True"
    return kernel, terminal


def test_a_login_file_that_never_returns_and_closed_folders_are_ignored(hub, people):
    kernel, terminal = kernel_and_terminal(hub, people["exec"])
    for file in (".bash_profile", ".ipython", ".jupyter", ".local/share/jupyter/kernels"):
        assert f"~/{file} was ignored" in notes(kernel)
    assert terminal.run("python -c 'import pandas; print(1)'") == "1"
    assert "~/.bash_profile was ignored" in terminal.greeting


def test_a_sound_login_file_counts_but_cannot_choose_the_gpu(hub, people):
    kernel, terminal = kernel_and_terminal(hub, people["cuda"])
    shown = "$CUDA_VISIBLE_DEVICES $MODULE_LOADED $(umask) $(echo $PATH | grep -c /tools:)"
    assert kernel.run(f"import os; os.system('echo {shown} >seen'); print(open('seen').read())") == (
        "0 yes 0027 1"
    )
    assert terminal.run(f"echo {shown}; hello") == "0 yes 0027 1\nfrom alias"
    until(lambda: "~/.ipython/profile_default" in notes(kernel))
    assert "sets CUDA_VISIBLE_DEVICES" in notes(kernel)


def test_python_variables_that_break_the_kernel_are_dropped(hub, people):
    kernel, terminal = kernel_and_terminal(hub, people["python"])
    until(lambda: "died with what ~/.bash_profile sets" in notes(kernel))
    assert terminal.run("python -c 'import traitlets; print(1)'") == "1"


def test_broken_jupyter_settings_are_named_in_jupyterlab(hub, people, visit):
    _, terminal = kernel_and_terminal(hub, people["path"])
    assert terminal.run("ls /bin/sh") == "/bin/sh"
    assert hub.request("GET", f"/user/{people['path']}/api/contents/.bash_profile").ok
    person = visit(people["path"])
    person.open_notebook(hub, people["path"])
    for text in ("jupyter_server_config.py, ServerApp.root_dir", "jupyter_lab_config.py was", "ServerApp.ip"):
        expect(person.page.locator("#gpudesk-details")).to_contain_text(text)
    expect(person.toast("jupyter_server_config.py")).to_be_attached()
    person.screenshot("ignored-files")
