"""The switch from a hub with stock batchspawner, while its notebooks run."""

import tomllib
from contextlib import contextmanager

import pytest
import tomli_w
from playwright.sync_api import expect

from gpudesk_trial.layout import SITE_FILE, inside
from support.batchspawner import FOLDER, HUB_PORT, batchspawner
from support.waiting import until

pytestmark = pytest.mark.long
DATABASE = "/var/lib/gpudesk/hub/jupyterhub.sqlite"
WITH_A_STRANGER = """
import shutil, sqlite3, sys
with sqlite3.connect(shutil.copy(*sys.argv[1:])) as database:
    database.execute("UPDATE users SET name = 'stranger' WHERE name = 'student1'")
"""


@contextmanager
def as_a_new_hub(trial):
    site = tomllib.loads(inside(SITE_FILE).read_text())
    site["hub"]["batchspawner_port"] = HUB_PORT
    trial.run("mv", DATABASE, f"{DATABASE}.saved")
    try:
        with trial.file(SITE_FILE, tomli_w.dumps(site)):
            yield
    finally:
        trial.stop("hub")
        trial.run("mv", f"{DATABASE}.saved", DATABASE)


def test_batchspawners_notebooks_survive_the_switch_and_tls_follows(trial, hub, visit):
    def old_port(path):
        url = f"http://{trial.site.hub.host}:{HUB_PORT}{path}"
        return trial.attempt("curl", "-so", "/dev/null", "-w", "%{http_code}", url, on="c1").stdout

    with batchspawner(hub, ["student1"]), as_a_new_hub(trial):
        job_id = hub.start("student1")
        kernel = hub.kernel("student1")
        kernel.run("answer = 42")
        trial.kill("baseline")

        assert "cannot be read" in trial.attempt("gpudesk", "hub", "install", "--take-over", SITE_FILE).stderr
        trial.python(WITH_A_STRANGER, f"{FOLDER}/jupyterhub.sqlite", f"{FOLDER}/other.sqlite")
        refused = trial.attempt("gpudesk", "hub", "install", "--take-over", f"{FOLDER}/other.sqlite")
        assert "notebooks of stranger would end" in refused.stderr
        trial.run("gpudesk", "hub", "install", "--take-over", f"{FOLDER}/jupyterhub.sqlite")
        until(lambda: hub.api("GET", "proxy").ok and hub.request("GET", "/user/student1/api/status").ok)
        assert hub.job_id("student1") == job_id == trial.job_of("student1")["id"]
        assert hub.kernel("student1", id=kernel.id).run("print(answer)") == "42"
        student = visit("student1")
        student.until_in_lab()
        student.open("/hub/home")
        expect(student.page.locator("body")).to_contain_text("Running on c1")

        hub.start("student2")
        routes = hub.api("GET", "proxy").json()
        assert [routes[f"/user/student{number}/"]["target"][:6] for number in (1, 2)] == ["http:/", "https:"]
        assert (old_port("/hub/api"), old_port("/hub/login")) == ("200", "404")

        hub.stop("student1")
        until(lambda: not trial.jobs("student1"))
        until(lambda: old_port("/hub/api") == "000")
        assert hub.start("student1") != job_id
        assert hub.api("GET", "proxy").json()["/user/student1/"]["target"].startswith("https:")
