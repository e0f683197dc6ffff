"""VS Code in the browser, and an editor on the user's own computer."""

import os
import subprocess
import time
from pathlib import Path

import playwright
import pytest

from support.browser import SCREENSHOTS, look
from support.paths import CHECKOUT
from support.waiting import until

NODE = Path(playwright.__file__).with_name("driver") / "node"
LAB = CHECKOUT / "extensions/lab"


def open_vs_code(person):
    person.open("/user/student1/lab?reset")
    person.until_in_lab()
    with person.page.context.expect_page() as tab:
        person.page.locator(".jp-LauncherCard", has_text="VS Code").click()
    page = tab.value
    page.get_by_role("button", name="Yes, I trust the authors").click(timeout=120_000)
    return page


def type_in_terminal(page, line):
    page.keyboard.press("Control+Shift+Backquote")
    page.locator(".xterm:visible").click()
    page.keyboard.type(f"{line}\n")


def test_vs_code_opens_on_a_socket_with_the_jobs_python_and_gpu(trial, hub, visit):
    hub.start("student1")
    trial.run("rm", "-rf", "/home/student1/seen", "/home/student1/.local/share/code-server")
    page = open_vs_code(visit("student1"))
    code = "import os, sys; print(os.environ['CUDA_VISIBLE_DEVICES'], sys.prefix)"
    type_in_terminal(page, f'python -c "{code}" >seen')
    seen = until(lambda: trial.attempt("cat", "/home/student1/seen").stdout.strip())
    page.screenshot(path=SCREENSHOTS / "vs-code.png")
    assert seen == hub.kernel("student1").run(code)
    ports = trial.run("ss", "--listening", "--tcp", "--processes", on="c1")
    assert "node" not in ports and "MainThread" not in ports
    assert hub.request("GET", "/user/student1/vscode/proxy/6818/").status_code == 403
    other = hub.request("GET", "/user/student1/vscode/", hub.token("student2"), allow_redirects=False)
    assert other.status_code in (302, 403)


@pytest.mark.long
def test_typing_in_vs_code_is_work_and_an_open_tab_is_not(trial, hub, visit):
    trial.put("student1", "draft.py", "")
    trial.run("rm", "-rf", "/home/student1/.local/share/code-server")
    with trial.site_setting(idle={"minutes": 0.7, "minutes_while_others_wait": 0.7, "warning_minutes": 0.1}):
        hub.start("student1")
        person = visit("student1")
        page = open_vs_code(person)
        person.page.close()
        page.get_by_role("treeitem", name="draft.py").click()
        page.locator(".editor-instance .monaco-editor").first.click()
        for _ in range(12):
            page.keyboard.type("x = 1\n")
            time.sleep(6)
        assert hub.is_ready("student1")
        hub.until_gone("student1", seconds=100)
    assert trial.run("cat", "/home/student1/draft.py").count("x = 1") == 12
    assert "idle" in hub.home("student1")


@pytest.mark.long
def test_a_node_without_code_server_has_no_tile(trial, hub):
    with trial.file("/usr/local/bin/code-server", "", 0o644):
        hub.start("student1", profile="cpu")
        assert "vscode" not in hub.request("GET", "/user/student1/server-proxy/servers-info").text
        assert "no VS Code" in hub.request("GET", "/user/student1/vscode/").text


def test_a_desktop_editor_gets_a_token_for_one_server_that_ends_with_it(trial, hub, visit):
    for server in ("", "other"):
        hub.start("student1", server, profile="cpu" if server else "rtx2080ti")
    person = visit("student1")

    def new_address():
        person.open("/hub/home")
        person.page.get_by_role("link", name="Connect from my editor").first.click()
        person.page.get_by_role("button", name="Make an address").click()
        return person.page.get_by_label("Copy this address").input_value()

    def status(address, path="/user/student1/api/kernels"):
        return hub.request("GET", path, address.partition("token=")[2], allow_redirects=False).status_code

    first = new_address()
    look(person, "connect")
    if not (LAB / "node_modules").exists():
        subprocess.run([LAB / "build", "--check"], check=True)
    command = [
        NODE,
        CHECKOUT / "tests/support/desktop_editor.cjs",
        first,
        "import os; print(os.environ['SLURM_JOB_ID'])",
    ]
    environment = os.environ | {"NODE_PATH": str(LAB / "node_modules")}
    with subprocess.Popen(
        ["timeout", "90", *command], env=environment, stdout=subprocess.PIPE, text=True
    ) as editor:
        assert (
            next(line for line in editor.stdout if line.startswith("output"))
            == f"output {hub.job_id('student1')}\n"
        )
        for path in (
            "/user/student1/other/api/kernels",
            "/hub/api/users/student1/tokens",
            "/services/gpudesk/api/me",
        ):
            assert status(first, path) in (302, 403), path
        second = new_address()
        assert "turned out" in editor.stdout.read()
    assert (status(first), status(second)) == (403, 200)
    hub.stop("student1")
    hub.start("student1", profile="cpu")
    assert status(second) == 403
