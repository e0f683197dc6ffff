"""What a job finds around it: modules, shared folders, Git, scratch and a TMPDIR of its own."""

from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from support import on_demand
from support.courses import DONE, new_name
from support.waiting import until

LMOD = ". /usr/share/lmod/lmod/init/sh; export MODULEPATH=/etc/test-modules\n"
MODULES = {
    "tool/1.lua": 'setenv("TOOL", "1"); prepend_path("PATH", "/opt/tool"); setenv("CUDA_VISIBLE_DEVICES", "7")',
    "poison/1.lua": 'prepend_path("PYTHONPATH", "/etc/test-modules/.poison"); setenv("PYTHONHOME", "/nowhere")',
    ".poison/zmq.py": "raise SystemExit(1)",
}
SEEN = "import os; print(os.environ.get('TOOL'), '/opt/tool' in os.environ['PATH'], os.environ['CUDA_VISIBLE_DEVICES'])"


PANEL = "from gpudesk_notebook import panel; print(panel())"


@pytest.fixture
def lmod(trial):
    with ExitStack() as files:
        files.enter_context(trial.file("/etc/profile.d/lmod.sh", LMOD))
        for name, text in MODULES.items():
            files.enter_context(trial.file(f"/etc/test-modules/{name}", text))
        yield


def test_modules_reach_kernels_terminals_and_runs_and_none_breaks_the_server(trial, hub, lmod):
    hub.start("student1", modules="tool missing/2")
    hub.start("student2", profile="cpu", modules=["poison"])
    kernel, terminal = hub.kernel("student1"), hub.terminal("student1")
    assert kernel.run(SEEN) == terminal.run(f'python -c "{SEEN}"') == "1 True 0"
    assert "tool/1" in terminal.run("module list")
    until(lambda: "The module missing/2 could not be loaded" in kernel.run(PANEL))
    poisoned = hub.kernel("student2")
    until(lambda: "your modules, and had to start without" in poisoned.run(PANEL))

    run = ["gpudesk", "run", "--gpus=1", "--wait", "--module"]
    assert trial.run(*run, "tool", "--", "python", "-c", SEEN, user="faculty1").endswith("1 True 0")
    failed = trial.attempt(*run, "missing", "true", user="faculty1")
    assert failed.returncode == 1 and "The module missing could not be loaded" in failed.stdout


def test_the_file_browser_has_shared_folders_and_git_and_a_job_its_own_tmpdir(trial, hub, visit):
    name, project = trial.new_person("students"), new_name("p")
    assert hub.act("faculty1", "projects", "create-project", name=project, title="P", members=name) == DONE
    try:
        until(lambda: trial.attempt("touch", f"/data/projects/{project}/ours.txt", user=name).returncode == 0)
        hub.start(name, profile="cpu", image="base")
        shown = "import os, tempfile; print(tempfile.mkdtemp(), os.environ['HF_HOME']); os.mkdir(os.environ['HF_HOME'])"
        made, cache = hub.kernel(name).run(shown).split()
        tmpdir = made.rpartition("/")[0]
        assert (
            trial.run("stat", "--format=%a %U", tmpdir, f"/scratch/{name}", on="c1")
            == f"700 {name}\n700 {name}"
        )
        assert cache == f"/scratch/{name}/cache/huggingface"

        def listed(path):
            return [
                one["name"]
                for one in hub.request("GET", f"/user/{name}/api/contents/{path}").json()["content"]
            ]

        assert sorted(listed("Shared")) == ["data", "projects", "scratch"]
        assert "ours.txt" in listed(f"Shared/projects/{project}") and "masks" in listed("Shared/data/example")
        files = f"/user/{name}/api/contents/Shared"
        assert "read-only here" in hub.request("DELETE", f"{files}/data/example/masks").text
        assert "read-only here" in hub.request("POST", f"{files}/data/example", json={"type": "file"}).text
        assert hub.request("DELETE", f"{files}/projects/{project}").ok
        assert trial.attempt("test", "-e", f"/data/projects/{project}/ours.txt").returncode == 0

        trial.run("sh", "-c", "git init -q code; touch code/new.py", user=name)
        person = visit(name)
        person.open(f"/user/{name}/lab/tree/code")
        person.until_in_lab()
        person.page.get_by_role("tab", name="Git").click()
        expect(person.page.locator("#jp-git-sessions")).to_contain_text("new.py")
        person.screenshot("git")
        hub.stop(name)
        until(lambda: trial.attempt("test", "-e", tmpdir, on="c1").returncode)
    finally:
        hub.act("faculty1", "projects", "close-project", name=project)


@pytest.mark.long
def test_temporary_files_outlast_parking_and_end_with_the_editor(trial, hub):
    hub.start("student1", profile=on_demand.PROFILE)
    kernel = on_demand.notebooks_kernel(hub, "student1", "temporary.ipynb")
    kernel.run(
        "import pathlib, tempfile; file = pathlib.Path(tempfile.mkdtemp(), 'a'); file.write_text('kept')"
    )
    on_demand.park(hub, "student1").raise_for_status()
    assert kernel.run("print(file.read_text())").endswith("kept")
    kernel.run("with file.open('w') as big: big.truncate(2**28)\ndel big")
    assert "TMPDIR holds more" in on_demand.park(hub, "student1").text
    kernel.run("file.write_text('small')")
    hub.stop("student1")
    until(lambda: not trial.run("ls", "/home/student1/.gpudesk/tmp"))


@pytest.mark.long
def test_near_the_quota_the_panel_says_what_takes_the_room(trial, hub, visit):
    with trial.small_home("student1", "rw,size=12m"):
        fill = "mkdir -p .cache/pip; head -c 11800000 /dev/urandom >.cache/pip/wheel"
        trial.run("sh", "-c", fill, user="student1", on="c1")
        hub.start("student1", profile="cpu")
        person = visit("student1")
        person.open("/user/student1/lab")
        person.until_in_lab()
        person.page.locator(".gpudesk-summary").click()
        expect(person.page.locator("#gpudesk-details")).to_contain_text("~/.cache/pip")
        person.screenshot("largest")
        hub.stop("student1")
