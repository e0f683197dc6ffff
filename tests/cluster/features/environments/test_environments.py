"""Users' own environments as kernels, and live plots, in one notebook."""

import shutil

import pytest
from playwright.sync_api import expect

from gpudesk_trial.layout import VENV
from gpudesk_trial.machines import INTERFACE
from support.waiting import until

pytestmark = pytest.mark.long
SHARES_JOBS = True
# The trial has no package index, so the venv borrows the server's packages, all but gpudesk's own.
MAKE_VENV = f"""
python3 -m venv --without-pip own-env
for package in {VENV}/lib/python3*/site-packages/*; do
    case $(basename $package) in gpudesk*) ;; *) ln -s $package own-env/lib/python3*/site-packages/;; esac
done
"""
WHERE = """
import importlib.util, shutil, sys
print(sys.prefix, shutil.which("python"), importlib.util.find_spec("gpudesk"))
"""
PLOT = """
import pathlib
from tensorboard.summary import Writer
writer = Writer(str(pathlib.Path.home() / "runs/plots-test"))
for step in range(3): writer.add_scalar("private-loss", 1 / (step + 1), step)
writer.close()
from gpudesk_notebook.visdom import Visdom
plots = Visdom()
plots.line([3, 2, 1], [1, 2, 3], win="loss", opts={"title": "Private curve"})
print("plotted")
"""
KERNELS_OUTPUT = (
    "import ipykernel; print('{ip}-{iopub_port}'.format(**ipykernel.get_connection_info(unpack=True)))"
)
CONNECT = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])"


@pytest.fixture(scope="module", autouse=True)
def notebook(hub, site):
    hub.start("student2")
    yield
    hub.stop_all()
    for folder in ("own-env", "runs/plots-test", ".visdom", ".local/share/jupyter/kernels/own-env"):
        shutil.rmtree(INTERFACE.path(f"/home/student2/{folder}"), ignore_errors=True)
    INTERFACE.path("/home/student2/Untitled.ipynb").unlink(missing_ok=True)


def launch(student, title):
    launchers = student.page.locator(".jp-Launcher")
    before = launchers.count()
    student.page.locator("#jp-main-dock-panel .lm-TabBar-addButton").click()
    expect(launchers).to_have_count(before + 1)
    student.page.locator(".jp-LauncherCard:visible", has_text=title).first.click()


def test_a_venv_is_a_kernel_with_the_panel_and_its_plots_are_live(trial, hub, visit):
    kernel = hub.kernel("student2")
    trial.run("sh", "-ec", MAKE_VENV, user="student2")
    assert "Python (own-env)" in trial.run("gpudesk", "kernel", "add", "own-env", user="student2")
    student = visit("student2")
    student.open("/user/student2/lab?reset")
    student.until_in_lab()
    expect(student.page.locator(".jp-LauncherCard", has_text="TensorBoard")).to_be_visible()
    student.screenshot("launcher")
    student.page.locator(".jp-LauncherCard", has_text="Python (own-env)").first.click()
    expect(student.page.locator("#jp-main-statusbar")).to_contain_text("Python (own-env) | Idle")
    venv = "/home/student2/own-env"
    expect(student.run_cell(WHERE)).to_contain_text(f"{venv} {venv}/bin/python None")
    expect(student.run_cell("%gpudesk")).to_contain_text("0.0 of 11.0 GB")

    # The script is visdom's first visitor, and the browser is TensorBoard's.
    expect(student.run_cell(PLOT)).to_contain_text("plotted")
    launch(student, "visdom")
    visdom = student.page.frame_locator("iframe[src*=visdom]")
    expect(visdom.locator(".gtitle")).to_have_text("Private curve")
    kernel.run("from gpudesk_notebook.visdom import Visdom; Visdom().text('Just now')")
    expect(visdom.get_by_text("Just now")).to_be_visible()
    student.screenshot("visdom")
    tags = "/user/student2/tensorboard/data/plugin/scalars/tags"
    until(lambda: "private-loss" in hub.request("GET", tags).text)
    launch(student, "TensorBoard")
    board = student.page.frame_locator("iframe[src*=tensorboard]")
    expect(board.get_by_text("private-loss").first).to_be_visible()
    student.screenshot("tensorboard")


def test_plots_and_kernels_are_private_and_end_with_the_notebook(trial, hub):
    kernel, node, neighbour = hub.kernel("student2"), trial.job_of("student2")["node"], hub.token("student1")
    for name in ("tensorboard", "visdom"):
        path = f"/user/student2/{name}/"
        assert hub.request("GET", path, allow_redirects=False).status_code == 200
        assert hub.request("GET", path, neighbour, allow_redirects=False).status_code in (302, 403)
    programs = ["pgrep", "--uid=student2", "--full", "gpudesk_notebook.plot_server"]
    pids = trial.run(*programs, on=node).split()
    assert len(pids) == 2
    ports = trial.run("ss", "--listening", "--tcp", "--udp", "--processes", on=node)
    assert "slurmd" in ports
    assert not any(f"pid={pid}," in ports for pid in pids), ports
    assert not trial.attempt("pgrep", "--parent", ",".join(pids), on=node).stdout
    folder = kernel.run("import os; print(os.environ['GPUDESK_JOB_FOLDER'])")
    for socket in (f"{folder}/tensorboard.socket", f"{folder}/visdom.socket", kernel.run(KERNELS_OUTPUT)):
        connect = ["python3", "-c", CONNECT, socket]
        trial.run(*connect, user="student2", on=node)
        assert "PermissionError" in trial.attempt(*connect, user="student1", on=node).stderr

    hub.stop("student2")
    until(lambda: not trial.attempt(*programs, on=node).stdout)
