"""A site at work on the last release is upgraded as the manual says, and all of it goes on."""

import json
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from gpudesk.core.deployment import SERVICES
from gpudesk_trial import freeipa, product
from support.courses import DONE, Course, new_name
from support.release import Release
from support.waiting import until

SHARES_JOBS = True
STATE, SUDO_RULE = "/var/lib/gpudesk", "/etc/sudoers.d/gpudesk"
CHANGELOGS_STEPS = "gpudesk hub install; gpudesk site job-submit >/etc/slurm/job_submit.lua"
RELEASES_FILES = """
import json, sys, tomli_w
from gpudesk_trial import configuration as trial
site = trial.site_for_trial("salzburg", None, sys.argv[1], sys.argv[2] == "True")
files = {path: file.content for path, file in trial.service_files(site, trial.VENV).items()}
files[trial.SITE_FILE] = tomli_w.dumps(site.model_dump(exclude_none=True))
print(json.dumps(files | {"/etc/slurm/job_submit.lua": trial.job_submit_lua(site)}))
"""
DATA = "import os; print(len(os.listdir('/data/example/masks')), os.statvfs('/data/example').f_flag & os.ST_RDONLY)"
IN_IMAGE = "import os; print('APPTAINER_NAME' in os.environ)"
PANEL = "from gpudesk_notebook import panel; print(panel())"
# The trial has no PyTorch. This one prints the limit that it is given.
TORCH = """
class cuda:
    _lazy_call = lambda call: call()
    set_per_process_memory_fraction = print
"""


@contextmanager
def on_the_release(trial, hub, release):
    """A site that the release has set up. The trial's own state comes back afterwards."""
    files = json.loads(release.python("-c", RELEASES_FILES, trial.url, str(bool(trial.site.storage.quotas))))
    with ExitStack() as undo:
        undo.callback(trial.refresh)
        undo.enter_context(trial.without(*SERVICES))
        aside = trial.run("mktemp", "--directory", f"{STATE}.XXXX")
        trial.run("mv", STATE, aside)
        undo.callback(trial.run, "sh", "-ec", f"rm -rf {STATE}; mv {aside}/gpudesk {STATE}; rmdir {aside}")
        undo.callback(product.install, product.running_product())
        folders = {name: release.packages[name] for name in product.PACKAGES}
        product.install(product.Product(release.distribution, folders))
        for path, content in files.items():
            undo.enter_context(trial.file(path, content))
        rule = trial.run("sh", "-ec", "gpudesk hub prepare >&2; gpudesk hub sudo-rule")
        undo.enter_context(trial.file(SUDO_RULE, f"{rule}\n", 0o440))
        undo.callback(trial.run, "rm", "-f", "/etc/gpudesk/installed.json", "/etc/gpudesk/environment")
        undo.callback(trial.stop_all, *SERVICES)
        trial.start_all(*SERVICES)
        trial.refresh()
        undo.callback(hub.empty_cluster)
        yield


def until_serving(hub, user):
    until(lambda: hub.request("GET", f"/user/{user}/api/status").ok)
    until(lambda: hub.request("GET", "/services/gpudesk/health").ok)


def set_to_work(trial, hub, names):
    site = SimpleNamespace(**names, project=new_name("p"))
    until(lambda: hub.request("GET", "/services/gpudesk/health").ok)
    site.course = Course(hub)
    site.course.enrol(site.on_share, site.queued)
    project = {"name": site.project, "title": "From before", "members": site.runner}
    assert hub.act("faculty1", "projects", "create-project", **project) == DONE
    hub.submit(site.in_image, image="base")
    hub.start(site.on_share, profile=f"{site.course.name}:rtx2080ti-share", data="example")
    site.kernel, site.with_panel = hub.kernel(site.on_share), hub.kernel(site.on_share)
    site.kernel.run("kept = 42")
    site.with_panel.run(PANEL)
    hub.until_ready(site.in_image)

    site.blocker = trial.fill(gpus=6)
    site.queued_job = hub.submit(site.queued, image="base", data="example")
    script = "cat >work.py; gpudesk run --gpus 1 --image base --data example work.py"
    site.run = trial.run("sh", "-ec", script, user=site.runner, stdin=f"{DATA}\n{IN_IMAGE}")
    site.jobs = {job["id"]: job["state"] for job in trial.jobs()}
    assert sorted(site.jobs.values()) == ["PENDING"] * 2 + ["RUNNING"] * 3
    return site


@pytest.fixture(scope="module")
def upgraded(trial, hub, site, tmp_path_factory):
    release, roles = Release(tmp_path_factory.mktemp("release")), ["on_share", "in_image", "queued", "runner"]
    names = dict(zip(roles, trial.new_people(*[["students"]] * len(roles)), strict=True))
    with on_the_release(trial, hub, release):
        site = set_to_work(trial, hub, names)

        site.backup = trial.run("gpudesk", "backup", trial.run("mktemp", "--directory"))
        with trial.without("hub", "portal", "worker"):
            assert product.install(product.running_product())
            trial.run("gpudesk", "hub", "prepare")
        trial.restart("proxy")
        trial.run("sh", "-ec", CHANGELOGS_STEPS, stdin=f"{freeipa.ADMIN_PASSWORD.read_text()}\n")
        until_serving(hub, site.on_share)
        site.jobs_afterwards = {job["id"]: job["state"] for job in trial.jobs()}
        yield site
    trial.ipa("group_del", [f"course-{site.course.name}", f"project-{site.project}"])


def test_doctor_finds_no_fault_and_no_job_was_touched(trial, upgraded):
    checks = json.loads(trial.attempt("gpudesk", "doctor", "--json").stdout)["checks"]
    assert [check for check in checks if check["status"] == "failed"] == []
    assert {check["check"]: check["status"] for check in checks}["units"] == "ok"
    assert upgraded.jobs_afterwards == upgraded.jobs


def test_a_running_kernel_keeps_its_variable_and_shows_the_panel(hub, upgraded):
    assert hub.kernel(upgraded.on_share, id=upgraded.kernel.id).run("print(kept)") == "42"
    for kernel in (upgraded.kernel, upgraded.with_panel):
        assert "GPU is shared" in hub.kernel(upgraded.on_share, id=kernel.id).run(PANEL)


def test_an_old_server_starts_a_kernel_with_its_data_set_and_its_shares_limit(trial, hub, upgraded):
    trial.run("sh", "-c", "cat >torch.py", user=upgraded.on_share, stdin=TORCH)
    kernel = hub.kernel(upgraded.on_share)
    assert kernel.run(DATA) == "64 1"
    assert kernel.run("import torch") == "0.214"
    assert "GPU is shared" in kernel.run(PANEL)


def test_an_old_server_starts_a_terminal_and_tensorboard(hub, upgraded):
    assert "GPUs" in hub.terminal(upgraded.on_share).run("gpudesk status")
    reply = hub.request("GET", f"/user/{upgraded.on_share}/tensorboard/data/runs")
    assert (reply.status_code, reply.text) == (200, "[]")


def test_an_old_server_shows_jupyterlab_runs_its_image_and_stops(trial, hub, visit, upgraded):
    student = visit(upgraded.in_image)
    student.open_notebook(hub, upgraded.in_image)
    expect(student.page.locator(".gpudesk-summary")).to_contain_text("GPU 0.0 of 11.0 GB")
    expect(student.run_cell(IN_IMAGE)).to_contain_text("True")
    expect(student.run_cell("%gpudesk")).to_contain_text("0.0 of 11.0 GB")
    hub.stop(upgraded.in_image)
    until(lambda: not trial.jobs(upgraded.in_image))


def test_the_queued_notebook_and_the_queued_run_start_and_work(trial, hub, upgraded):
    trial.run("scancel", upgraded.blocker)
    hub.until_ready(upgraded.queued)
    assert hub.job_id(upgraded.queued) == upgraded.queued_job
    assert hub.kernel(upgraded.queued).run(f"{DATA}\n{IN_IMAGE}") == "64 1\nTrue"
    assert trial.run("gpudesk", "logs", "-f", upgraded.run, user=upgraded.runner) == "64 1\nTrue"


def assert_course_and_project_are_shown(hub, upgraded):
    assert all(name in upgraded.course.page() for name in (upgraded.on_share, upgraded.queued))
    projects = hub.page("faculty1", "projects").text
    assert all(text in projects for text in (upgraded.project, "From before", upgraded.runner))


def test_the_pages_show_the_course_and_the_project(hub, upgraded):
    assert_course_and_project_are_shown(hub, upgraded)


def test_the_releases_backup_restores(trial, hub, upgraded):
    later = {"name": new_name("p"), "title": "Made later"}
    assert hub.act("faculty1", "projects", "create-project", **later) == DONE
    assert "Made later" in hub.page("faculty1", "projects").text
    trial.ipa("group_del", f"project-{later['name']}")
    with trial.without(*SERVICES):
        trial.run("gpudesk", "restore", upgraded.backup)
    until_serving(hub, upgraded.on_share)
    assert "Made later" not in hub.page("faculty1", "projects").text
    assert_course_and_project_are_shown(hub, upgraded)
    assert hub.kernel(upgraded.on_share, id=upgraded.kernel.id).run("print(kept)") == "42"
