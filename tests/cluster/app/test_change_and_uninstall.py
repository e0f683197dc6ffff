"""From a site without gpudesk, through a changed site file, back to a site without gpudesk."""

import re
import tomllib

import pytest
import tomli_w

from gpudesk_trial import cluster, freeipa
from gpudesk_trial.layout import SITE_FILE
from gpudesk_trial.machines import INTERFACE

SITE = "foreign"
BARE = True
SHARES_JOBS = True
pytestmark = pytest.mark.long
SERVICES = ("proxy", "hub", "portal", "worker")
STATE = """
    for cluster in campus institute; do
        sacctmgr dump $cluster file=/tmp/dump >/dev/null 2>&1; cat /tmp/dump; rm /tmp/dump
    done
    sacctmgr --noheader --parsable2 show qos
    cat /etc/passwd /etc/group /opt/slurm/etc/*.conf /opt/slurm/etc/*.lua
    ls /etc/sudoers.d /etc/systemd/system
"""


def hub_command(trial, *words):
    """As under sudo, which knows nothing of the site's Slurm."""
    command = ["env", "-i", "PATH=/usr/local/bin:/usr/sbin:/usr/bin", "gpudesk", "hub", *words]
    return trial.attempt(*command, stdin=f"{freeipa.ADMIN_PASSWORD.read_text()}\n")


def succeeds(trial, *words):
    done = hub_command(trial, *words)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def supervisors():
    return {service: INTERFACE.path(f"/run/units/{service}.service").read_text() for service in SERVICES}


def changed(trial, **tables):
    settings = tomllib.loads(INTERFACE.path(SITE_FILE).read_text())
    for name, values in tables.items():
        settings[name] = settings.get(name, {}) | values
    return trial.file(SITE_FILE, tomli_w.dumps(settings))


def state_of(trial):
    found = [
        trial.ipa(f"{kind}_find", "gpudesk")["count"] for kind in ("user", "role", "privilege", "permission")
    ]
    return trial.run("sh", "-ec", STATE).splitlines(), found


@pytest.fixture(scope="module")
def before(trial, site):
    if not cluster.is_bare():
        succeeds(trial, "uninstall", "--yes")
    state = state_of(trial)
    assert "gpudesk" not in str(state) and not any(state[1])
    trial.switch_to(SITE)
    return state


@pytest.fixture(scope="module")
def job_id(trial, hub, before):
    return hub.start("student1", profile=next(name for name, one in trial.site.profiles.items() if one.gpu))


def test_a_change_restarts_only_what_reads_it_and_the_notebook_goes_on(trial, hub, job_id):
    kernel, first = hub.kernel("student1"), supervisors()
    kernel.run("kept = 42")
    with trial.file(SITE_FILE, f"{INTERFACE.path(SITE_FILE).read_text()}# A remark.\n"):
        assert "start" not in succeeds(trial, "install").lower()
    with changed(trial, hub={"first_port": 9081}):
        assert "would cut off the notebooks of student1" in hub_command(trial, "install").stderr
    with changed(trial, rules={"txt": ""}):
        assert 'Did you mean "text"' in hub_command(trial, "install").stderr
    with changed(trial, rules={"text": "Be kind."}):
        assert "Restart the hub" in succeeds(trial, "install", "--dry-run")
        assert supervisors() == first
        assert "rules.text" in succeeds(trial, "install")
        assert [service for service, pid in supervisors().items() if pid == first[service]] == ["proxy"]
        assert "Be kind." in hub.log_in("student1")[0].get(f"{trial.url}/hub/rules").text
    assert (kernel.run("print(kept)"), hub.job_id("student1")) == ("42", job_id)


def test_an_uninstall_leaves_the_site_as_it_was_and_the_users_their_work(trial, before, job_id):
    trial.put("student1", "thesis.txt", "mine")
    asked = hub_command(trial, "uninstall")
    assert "student1" in asked.stdout and "Add --yes" in asked.stderr
    assert [job["id"] for job in trial.jobs()] == [job_id]
    backup = re.search(r"Made the backup (\S+\.zip)", succeeds(trial, "uninstall", "--yes"))[1]
    assert state_of(trial) == before
    assert trial.jobs() == []
    assert trial.run("squeue", "--noheader", "--format=%j").split() == ["site-work"] * 2
    assert trial.run("cat", "/home/student1/thesis.txt", user="student1") == "mine"
    left = "ls -d /etc/gpudesk/* /var/lib/gpudesk* 2>/dev/null | grep -v /tls[.]"
    assert trial.run("sh", "-c", left) == SITE_FILE
    assert "is whole" in trial.run("gpudesk", "restore", "--check", backup)
    assert "Nothing is left" in succeeds(trial, "uninstall")


def test_an_install_that_broke_off_is_uninstalled_too(trial, before):
    if not cluster.is_bare():
        succeeds(trial, "uninstall", "--yes")
    with trial.file("/usr/local/bin/visudo", "#!/bin/sh\necho refused; exit 1\n", 0o755):
        assert "refused" in hub_command(trial, "install").stderr
    assert state_of(trial) != before
    succeeds(trial, "uninstall", "--yes")
    assert state_of(trial) == before
