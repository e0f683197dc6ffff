"""What an administrator does once gpudesk runs: watch it, back it up, restore it and upgrade it."""

import json
import os
import re
import shutil
import tomllib
import uuid
from contextlib import contextmanager
from pathlib import Path

import pymysql
import pytest
import tomli_w
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families

from gpudesk.core import deployment
from gpudesk.core.database.migrating import revisions
from gpudesk_trial import product
from gpudesk_trial.layout import SITE_FILE, VENV, inside
from gpudesk_trial.machines import INTERFACE
from support.hub import new_session
from support.paths import CHECKOUT
from support.waiting import until

STATE = "/var/lib/gpudesk"
OWN_DATABASE, HUB_DATABASE = f"{STATE}/worker/gpudesk.sqlite", f"{STATE}/hub/jupyterhub.sqlite"
PORTAL = "/services/gpudesk"
ALERTS = CHECKOUT / "deploy/prometheus/alerts.yml"
SQL = """
import sqlite3, sys
with sqlite3.connect(sys.argv[1], timeout=30) as database:
    for statement in sys.argv[2:]:
        print(*(value for row in database.execute(statement) for value in row))
"""
NEXT_MIGRATION = """
import sqlalchemy as sa
from alembic import op
revision, down_revision = "next", {!r}
def upgrade():
    op.add_column("events", sa.Column("new_column", sa.Integer))
"""
MIGRATE_HUB = """
import sys, tempfile
from alembic import command, config
from jupyterhub import dbutil
with tempfile.NamedTemporaryFile() as settings:
    dbutil.write_alembic_ini(settings.name, f"sqlite:///{sys.argv[1]}")
    getattr(command, sys.argv[2])(config.Config(settings.name), sys.argv[3])
"""


@pytest.fixture
def scrape(trial, hub):
    token = trial.run("cat", f"{STATE}/hub/metrics-token")

    def scrape(path):
        """Values by name and label values."""
        with new_session() as session:
            reply = session.get(trial.url + path, headers={"Authorization": f"Bearer {token}"}, timeout=60)
        assert reply.status_code == 200, reply.text
        samples = [s for family in text_string_to_metric_families(reply.text) for s in family.samples]
        return {(s.name, *sorted(s.labels.values())): s.value for s in samples}

    return scrape


def anonymously(trial, path):
    with new_session() as session:
        return session.get(trial.url + path, allow_redirects=False, timeout=60)


def failing_checks(trial):
    reply = anonymously(trial, f"{PORTAL}/health")
    if "json" not in reply.headers.get("Content-Type", ""):
        return {"portal"}
    failing = {name for name, is_good in reply.json()["checks"].items() if not is_good}
    assert reply.status_code == (503 if failing else 200)
    return failing


def start_work(hub):
    job_id, kernel = hub.start("student1"), hub.kernel("student1")
    kernel.run("import os; unsaved = 42")
    return job_id, kernel


def assert_work_goes_on(trial, hub, job_id, kernel):
    until(lambda: hub.api("GET", "users/student1").ok and hub.is_ready("student1"))
    assert hub.job_id("student1") == job_id
    until(lambda: hub.request("GET", f"/user/student1/api/kernels/{kernel.id}").status_code == 200)
    assert hub.kernel("student1", id=kernel.id).run("print(unsaved)") == "42"
    assert_the_worker_answers(trial, hub)


def assert_the_worker_answers(trial, hub):
    until(lambda: not failing_checks(trial))
    # Only the worker can give this answer, so it has gone through the database.
    extend = f"{PORTAL}/api/jobs/999999999/extend"
    until(lambda: "not a notebook of yours" in hub.request("POST", extend, hub.token("student1")).text)


@pytest.mark.long
def test_metrics_follow_a_notebook(trial, hub, scrape):
    before = scrape("/hub/metrics")
    hub.start("student1")
    hub.kernel("student1").run("import simulated_gpu; simulated_gpu.use(gb=1, load=80)")
    trial.fill(gpus=7)
    hub.submit("student2")
    node = trial.job_of("student1")["node"]
    (model,) = trial.site.nodes[node].gpus
    wanted = {
        ("gpudesk_gpus", *sorted([node, model])): 8,
        ("gpudesk_gpus_allocated", *sorted([node, model])): 8,
        ("gpudesk_queue_length", *sorted(["rtx2080ti", model])): 1,
        ("gpudesk_healthy", "slurm"): 1,
    }
    until(lambda: wanted.items() <= scrape(f"{PORTAL}/metrics").items())
    until(lambda: scrape(f"{PORTAL}/metrics")["gpudesk_gpus_busy",] >= 1, 90)
    after = scrape("/hub/metrics")
    for name in ("wait", "start"):
        key = (f"gpudesk_notebook_{name}_seconds_count", "rtx2080ti")
        assert after[key] == before.get(key, 0) + 1
    assert (after["gpudesk_notebooks", "running"], after["gpudesk_notebooks", "queued"]) == (1, 1)
    assert after["gpudesk_notebook_longest_wait_seconds",] > 0

    hub.stop("student2")
    served = {key[0] for path in ("/hub/metrics", f"{PORTAL}/metrics") for key in scrape(path)}
    assert set(re.findall(r"\bgpudesk_\w+", ALERTS.read_text())) <= served


@pytest.mark.long
def test_the_health_route_names_what_is_down(trial, scrape):
    until(lambda: not failing_checks(trial))
    database = INTERFACE.path(OWN_DATABASE)
    with trial.without("worker"), trial.wrapped("squeue", "exit 1"):
        os.utime(INTERFACE.path(f"{STATE}/worker/heartbeat"), (0, 0))  # As after a minute of silence.
        database.chmod(0)
        try:
            until(lambda: failing_checks(trial) == {"slurm", "database", "worker"})
            age = scrape(f"{PORTAL}/metrics")["gpudesk_snapshot_age_seconds",]
            until(lambda: scrape(f"{PORTAL}/metrics")["gpudesk_snapshot_age_seconds",] > age)
        finally:
            database.chmod(0o660)
    until(lambda: not failing_checks(trial))


def test_a_second_worker_is_refused(trial, hub):
    for user in (None, "gpudesk-worker"):
        second = trial.attempt("timeout", "30", "gpudesk", "worker", user=user)
        assert second.returncode == 1
        assert "Another gpudesk worker is already running" in second.stderr
    assert_the_worker_answers(trial, hub)


@pytest.mark.long
def test_a_change_that_sacctmgr_refuses_is_not_called_done_and_follows_later(trial, hub, visit):
    name = f"p{uuid.uuid4().hex[:6]}"

    def in_slurm():
        return trial.run("sacctmgr", "--noheader", "show", "account", f"gpudesk.project.{name}")

    refuse = f'case "$*" in *add*{name}*) echo " Access denied" >&2; exit 1; esac; exec $real "$@"'
    page = (faculty := visit("faculty1")).page
    form = page.locator("#new-project")
    with trial.wrapped("sacctmgr", refuse):
        faculty.go_to("Projects")
        form.get_by_label("Title").fill("Refused")
        form.get_by_label("Short name").fill(name)
        form.get_by_role("button").click()
        expect(page.locator("main")).to_contain_text("may not be in force yet: Slurm has refused a change")
        faculty.screenshot("slurm-refused")
        assert not in_slurm()
    until(in_slurm)
    assert hub.act("faculty1", "projects", "close-project", name=name)[0] < 400


def test_every_secret_is_in_a_file_of_mode_600_and_none_in_the_site_file(trial):
    files = [path for path in INTERFACE.path(STATE).glob("[hp]*/**/*") if path.is_file()]
    public = {".crt", ".json", ".pid"}
    secrets = [path for path in files if path.suffix not in public]
    secrets += [inside(str(secret.path)) for secret in trial.site.secret_files().values()]
    assert {"cookie-secret", "metrics-token", "hub-ca.key", "tls.key", "api.key"} <= {p.name for p in secrets}
    assert {str(p): oct(p.stat().st_mode) for p in secrets if p.stat().st_mode & 0o777 != 0o600} == {}
    assert not any(path.read_bytes().strip() in inside(SITE_FILE).read_bytes() for path in secrets)

    token = INTERFACE.path(f"{STATE}/portal/token")
    token.chmod(0o644)
    try:
        refused = trial.attempt("gpudesk", "portal", "serve")
    finally:
        token.chmod(0o600)
    assert refused.returncode == 1
    assert f"Run `chmod 600 {STATE}/portal/token`" in refused.stderr


@pytest.mark.long
def test_a_token_that_is_replaced_is_revoked(trial, hub):
    token_file = INTERFACE.path(f"{STATE}/hub/metrics-token")
    old = token_file.read_text()
    assert hub.request("GET", "/hub/metrics", old).ok
    token_file.unlink()
    trial.run("gpudesk", "hub", "prepare")
    with trial.without("hub", "portal"):
        pass
    until(lambda: hub.request("GET", "/hub/metrics", token_file.read_text()).ok)
    assert hub.request("GET", "/hub/metrics", old).status_code == 403


@contextmanager
def mariadb_site(trial):
    """The trial's site file, with a database in the MariaDB that Slurm uses."""
    grants = "; ".join(
        f"GRANT {rights} ON gpudesk.* TO {account}@localhost IDENTIFIED BY 'for-this-test'"
        for account, rights in [("gpudesk", "ALL"), ("gpudesk_portal", "SELECT")]
    )
    trial.run("mariadb", "--execute", f"CREATE OR REPLACE DATABASE gpudesk; {grants}")
    address = "mariadb://{}:for-this-test@localhost/gpudesk?unix_socket=/run/mysqld/mysqld.sock".format
    files = {"url_file": "/etc/gpudesk/database-url", "portal_url_file": "/etc/gpudesk/portal-database-url"}
    keys = tomllib.loads(inside(SITE_FILE).read_text()) | {"database": files}
    driver = next(inside(VENV).glob("lib/*/site-packages")) / "pymysql"  # The trial has no extras.
    shutil.copytree(Path(pymysql.__file__).parent, driver, dirs_exist_ok=True)
    try:
        with (
            trial.file(files["url_file"], address("gpudesk"), 0o600),
            trial.file(files["portal_url_file"], address("gpudesk_portal"), 0o600),
            trial.file(SITE_FILE, tomli_w.dumps(keys)),
        ):
            yield lambda query: trial.run("mariadb", "--skip-column-names", "gpudesk", "--execute", query)
    finally:
        trial.stop_all(*deployment.SERVICES)
        trial.run(
            "mariadb",
            "--execute",
            "DROP DATABASE gpudesk; DROP USER gpudesk@localhost, gpudesk_portal@localhost",
        )
        shutil.rmtree(driver)


def restore_after_loss(trial, backup):
    """The files are only moved away, so that a failed restore leaves the other tests a trial."""
    lost, password = trial.run("mktemp", "--directory", f"{STATE}.XXXX"), trial.site.freeipa.password_file
    trial.run("mv", STATE, password, lost)
    try:
        trial.run("gpudesk", "restore", backup)
    except BaseException:
        put_back = f"rm -rf {STATE}; mv {lost}/gpudesk {STATE}; mv {lost}/{Path(password).name} {password}"
        trial.run("sh", "-c", put_back)
        raise
    finally:
        trial.run("rm", "-r", lost, str(Path(backup).parent))


@pytest.mark.long
def test_a_notebook_outlives_a_restore_into_mariadb_and_one_after_the_loss_of_the_hubs_files(trial, hub):
    job_id, kernel = start_work(hub)
    key_mode = kernel.run("print(oct(os.stat(os.environ['JUPYTERHUB_SSL_KEYFILE']).st_mode))")
    token, mark = hub.token("student1"), str(uuid.uuid4())
    trial.python(SQL, OWN_DATABASE, f"INSERT INTO acceptances VALUES ('(test)', '{mark}')")
    marks = f"SELECT count(*) FROM acceptances WHERE digest = '{mark}'"
    backup = trial.run("gpudesk", "backup", trial.run("mktemp", "--directory"))
    assert "needs root" in trial.attempt("gpudesk", "backup", "/tmp", user="student1").stderr
    assert "are running: hub, proxy, portal, worker" in trial.attempt("gpudesk", "restore", backup).stderr

    with trial.without(*deployment.SERVICES):
        with mariadb_site(trial) as ask:
            trial.run("gpudesk", "restore", "--keep-site", backup)
            trial.start_all(*deployment.SERVICES)
            assert ask(marks) == "1"
            assert trial.run("sh", "-c", f"cd {STATE}; stat -c %a */database-url").split() == ["600"] * 3
            checks = json.loads(trial.attempt("gpudesk", "doctor", "--json").stdout)["checks"]
            assert [check["status"] for check in checks if check["check"] == "portal-rights"] == ["ok"]
            ask("DELETE FROM logins")
            assert_work_goes_on(trial, hub, job_id, kernel)
            hub.log_in("student3")
            # The hub noted the login there, and the portal shows what the worker wrote there.
            until(lambda: ask("SELECT user FROM logins") == "student3")
            project = {"name": f"p{mark[:6]}", "title": "In MariaDB"}
            assert hub.act("faculty1", "projects", "create-project", **project) == (303, "")
            assert "In MariaDB" in ask("SELECT title FROM projects")
            assert "In MariaDB" in hub.page("faculty1", "projects").text
            trial.ipa("group_del", f"project-{project['name']}")
        restore_after_loss(trial, backup)

    assert_work_goes_on(trial, hub, job_id, kernel)
    assert hub.me(token).json()["jobs"]
    assert trial.python(SQL, OWN_DATABASE, marks) == "1"
    assert "/hub/login" not in hub.log_in("student2")[1].url
    assert key_mode == "0o100600"


@pytest.mark.long
def test_an_upgrade_migrates_both_databases_and_leaves_notebooks_running(trial, hub):
    job_id, kernel = start_work(hub)
    trial.fill(gpus=7)
    waiting = hub.submit("student2")
    revision = "SELECT version_num FROM alembic_version"
    hubs_newest = trial.python(SQL, HUB_DATABASE, revision)
    versions = next(inside(VENV).glob("lib/*/site-packages/gpudesk/core/database/migrations/versions"))
    try:
        with trial.without("portal", "hub", "worker"):
            # JupyterHub's own migrations, run backward, give the database of an older JupyterHub.
            trial.python(MIGRATE_HUB, HUB_DATABASE, "downgrade", "-2")
            assert trial.python(SQL, HUB_DATABASE, revision) != hubs_newest
            product.STAMP.unlink()
            assert product.install(product.running_product())
            (versions / "next.py").write_text(NEXT_MIGRATION.format(revisions()[0]))
            trial.run("gpudesk", "hub", "prepare")
        assert trial.python(SQL, OWN_DATABASE, revision) == "next"
        assert trial.python(SQL, HUB_DATABASE, revision) == hubs_newest
    finally:
        (versions / "next.py").unlink(missing_ok=True)
        if trial.python(SQL, HUB_DATABASE, revision) != hubs_newest:
            trial.python(MIGRATE_HUB, HUB_DATABASE, "upgrade", "head")
        if trial.python(SQL, OWN_DATABASE, revision) == "next":
            undo = [
                "ALTER TABLE events DROP new_column",
                f"UPDATE alembic_version SET version_num = '{revisions()[0]}'",
            ]
            trial.python(SQL, OWN_DATABASE, *undo)

    assert kernel.run("print(unsaved)") == "42"
    assert_work_goes_on(trial, hub, job_id, kernel)
    assert hub.job_id("student2") == waiting
    hub.stop("student1")
    hub.until_ready("student2")
