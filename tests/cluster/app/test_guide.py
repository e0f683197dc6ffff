"""docs/administer/install.md, word for word, on a trial where only Slurm and FreeIPA are left."""

import re
import shlex
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from gpudesk_trial import configuration, freeipa
from gpudesk_trial.layout import inside
from gpudesk_trial.machines import run_once
from gpudesk_trial.sources import share_with_root
from support.paths import CHECKOUT
from support.waiting import until

CLONE = "/root/gpudesk"
SERVICES = ("hub", "portal", "worker", "proxy")
SET_ASIDE = [
    "/etc/gpudesk",
    "/var/lib/gpudesk",
    "/etc/sudoers.d/gpudesk",
    "/usr/local/bin/gpudesk",
    *(f"/etc/systemd/system/gpudesk-{service}.service" for service in SERVICES),
]
ACCOUNT_FILES = "/etc/passwd /etc/group /etc/shadow /etc/gshadow"
SAVED = "/root/before-the-guide"
RESTORE = f"""
    systemctl stop {" ".join(SERVICES)}
    for path in {" ".join(SET_ASIDE)}; do rm -rf $path; cp -a {SAVED}$path $path; done
    for path in {ACCOUNT_FILES}; do cp -a {SAVED}$path $path; done
    rm -rf {SAVED}
"""


@contextmanager
def without_gpudesk(trial):
    accounts = list(configuration.service_accounts(trial.site))
    worker_in_slurm = ["user", "gpudesk-worker", "account=root"]
    trial.run("systemctl", "stop", *SERVICES)
    trial.run("sh", "-ec", f"mkdir {SAVED}; cp -a --parents {' '.join(SET_ASIDE)} {ACCOUNT_FILES} {SAVED}")
    trial.ipa_calls([("user_mod", [name], {"rename": f"{name}-saved"}) for name in accounts])
    try:
        trial.ipa_calls([("user_remove_principal", [f"{name}-saved", name], {}) for name in accounts])
        trial.run("sacctmgr", "-i", "delete", "user", "gpudesk-worker")
        trial.run("rm", "-rf", *SET_ASIDE)
        trial.run("sh", "-ec", f"for name in {' '.join(SERVICES)}; do userdel gpudesk-$name; done")
        trial.run("groupdel", "gpudesk-database")
        yield
    finally:
        trial.cancel_every_job()
        trial.attempt("sacctmgr", "-i", "delete", "user", "gpudesk-worker")
        trial.run("sh", "-ec", RESTORE)
        trial.run("sacctmgr", "-i", "add", *worker_in_slurm, "adminlevel=admin")
        trial.ipa("user_del", accounts, **{"continue": True})
        trial.ipa_calls([("user_mod", [f"{name}-saved"], {"rename": name}) for name in accounts])
        trial.run("systemctl", "start", *reversed(SERVICES))
        for folder in (CLONE, "/usr/local/gpudesk"):
            shutil.rmtree(inside(folder), ignore_errors=True)


def follow_the_guide(trial, url):
    names, programs, *steps = re.findall(
        r"```sh\n(.*?)```", (CHECKOUT / "docs/administer/install.md").read_text(), re.S
    )
    inside(CLONE).mkdir()
    source = "git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T -"
    subprocess.run(
        f"{source} | tar -x -C {shlex.quote(str(inside(CLONE)))}", shell=True, cwd=CHECKOUT, check=True
    )
    request = "req -x509 -newkey rsa:2048 -nodes -days 90 -subj /CN=hub.test"
    files = "-keyout /root/gpu.example.edu.key -out /root/gpu.example.edu.crt"
    trial.run("openssl", *f"{request} -addext subjectAltName=DNS:hub.test,DNS:*.hub.test {files}".split())

    # The trial's machines have no way out, so this step runs in their root with the host's network.
    pins = {"PIP_CONSTRAINT": "/opt/gpudesk/constraints.txt"}
    run_once("sh", "-ec", f"cd {CLONE}\n{programs}", online=share_with_root() | pins)
    script = f"PATH=/usr/local/bin:/usr/sbin:/usr/bin\n{names.replace('https://gpu.example.edu', url)}"
    password = f"{freeipa.ADMIN_PASSWORD.read_text()}\n"
    return [trial.run("sh", "-ec", script + step, stdin=password) for step in steps]


@pytest.mark.timeout(900)
@pytest.mark.long
def test_the_guide_ends_in_a_students_notebook_on_an_origin_of_its_own(trial, visit):
    url = trial.url.replace("http://127.0.0.1", "https://hub.test")
    name = trial.new_person("students")
    with without_gpudesk(trial), trial.forwarded(configuration.PROXY_PORT, trial.port):
        print(*follow_the_guide(trial, url), sep="\n")
        student = visit(ignore_https_errors=True)
        student.url, page = url, student.page
        student.log_in(name)
        student.screenshot("after-the-guide")
        student.launch("rtx2080ti")
        student.until_in_lab()
        own_url = url.replace("//", f"//{name}.")
        assert page.url.startswith(f"{own_url}/user/{name}/")
        expect(page.locator(".gpudesk-panel")).to_contain_text("GPUs 1 of 1")
        output = student.run_cell("!echo $USER on $(hostname) has GPU $CUDA_VISIBLE_DEVICES")
        expect(output).to_contain_text(re.compile(rf"{name} on c1 has GPU \d"))

        admin = visit(ignore_https_errors=True)
        admin.url = url
        admin.log_in("admin1")
        admin.open("/services/gpudesk/audit")
        expect(admin.page.get_by_role("heading", level=1)).to_contain_text("Audit")
        admin.open("/hub/home")
        logins = {
            c["name"]: c["domain"] for c in admin.page.context.cookies() if c["name"].startswith("__Host-")
        }
        assert logins == {"__Host-jupyterhub-hub-login": "hub.test", "__Host-service-gpudesk": "hub.test"}

        # What a page of the student's can do in the browser of an admin who opens it.
        admin.open(f"/user/{name}/lab")
        admin.page.get_by_role("button", name="Authorize").click()
        admin.until_in_lab()
        assert admin.page.url.startswith(own_url)
        read = "url => fetch(url, {credentials: 'include'}).then(reply => reply.status, () => 'blocked')"
        for path in ("/hub/api/users", "/hub/admin", "/services/gpudesk/api/me"):
            assert admin.page.evaluate(read, url + path) == "blocked", path
        assert admin.page.evaluate(read, f"{own_url}/hub/api/users") == 403
        admin.page.close()

        student.stop_server()
        until(lambda: not trial.jobs(name))
