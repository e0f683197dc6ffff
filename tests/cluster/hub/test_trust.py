"""Who can reach what on real machines: files, TLS, MUNGE and the launcher."""

import json
import re
import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest

from gpudesk_trial.layout import VENV, inside
from support.waiting import until

LAUNCHER = f"{VENV}/bin/gpudesk-launcher"
ENROL = """
import os, sys
from gpudesk_notebook.server.enrolment import Enrolment, Rejected
os.environ["SLURM_JOB_ID"] = sys.argv[4]
try:
    print(sorted(Enrolment(*sys.argv[1:4]).call("enrol")))
except Rejected as rejection:
    print(rejection)
"""
# Answers one request, if the client goes on after it has seen the certificate.
LISTEN = """
import socket, ssl, sys
context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
context.load_cert_chain(f"{sys.argv[1]}/tls.crt", f"{sys.argv[1]}/tls.key")
with socket.create_server(("", int(sys.argv[2]))) as server:
    server.settimeout(30)
    try:
        link = context.wrap_socket(server.accept()[0], server_side=True)
        print(link.recv(3).decode() or "nothing")
        link.sendall(b"HTTP/1.1 418 Teapot\\r\\nContent-Length: 0\\r\\nConnection: close\\r\\n\\r\\n")
        while link.recv(4096):
            pass
    except (ssl.SSLError, ConnectionError):
        print("nothing")
"""
ISSUE = """
import pathlib, sys, tempfile
from gpudesk_spawner.launch.certificates import Authority
print(folder := tempfile.mkdtemp(dir="/home"))
authority = Authority(pathlib.Path("/var/lib/gpudesk/hub/internal-ssl"), "notebooks-ca")
for name, text in authority.issue(*sys.argv[1:]).items():
    pathlib.Path(folder, name).write_text(text)
"""


def job_script(trial, job_id):
    return trial.run("scontrol", "write", "batch_script", job_id, "-")


def enrolment_arguments(trial, job_id):
    line = next(line for line in job_script(trial, job_id).splitlines() if "gpudesk_notebook.start" in line)
    return shlex.split(line)[4:7]


@pytest.mark.long
def test_no_token_and_nothing_of_the_hubs_environment_leaks(trial, hub):
    with trial.hub_setting("import os; os.environ['HUB_ONLY'] = 'canary'; c.JupyterHub.log_level = 'DEBUG'"):
        job_id = hub.start("student1")
        kernel = hub.kernel("student1")
        environment = json.loads(kernel.run("import json, os; print(json.dumps(dict(os.environ)))"))
        kernel.run("from gpudesk_notebook import panel; panel()")
    assert (environment["USER"], environment["HOME"]) == ("student1", "/home/student1")
    assert not {"HUB_ONLY", "GPUDESK_SITE", "SUDO_USER", "CONFIGPROXY_AUTH_TOKEN"} & environment.keys()

    token = environment["JUPYTERHUB_API_TOKEN"]
    folders = ["/var/log", "/var/spool/slurm", "/home/student1", "/var/lib/gpudesk"]
    places = [path.read_bytes() for folder in folders for path in inside(folder).rglob("*") if path.is_file()]
    places += [trial.run("ps", "-eww", "-o", "args", on=machine).encode() for machine in ("interface", "c1")]
    places += [job_script(trial, job_id).encode(), trial.run("scontrol", "show", "job", job_id).encode()]
    assert not any(token.encode() in place for place in places)
    assert "BEGIN" not in job_script(trial, job_id)

    assert hub.api("GET", "user", token).json()["name"] == "student1"
    hub.stop("student1")
    assert hub.api("GET", "user", token).status_code == 403
    until(lambda: trial.attempt("test", "-e", environment["GPUDESK_JOB_FOLDER"], on="c1").returncode)


def test_no_service_runs_as_root(trial):
    owners = trial.run("ps", "-eww", "-o", "user:20,args").splitlines()
    for account, program in [
        ("hub", "jupyterhub -f"),
        ("proxy", "configurable-http-proxy"),
        ("portal", "portal serve"),
        ("worker", "gpudesk worker"),
    ]:
        assert [line.split()[0] for line in owners if program in line] == [f"gpudesk-{account}"]


def test_every_inner_port_needs_tls_and_a_client_certificate(trial, hub):
    hub.start("student1")
    target = hub.api("GET", "proxy").json()["/user/student1/"]["target"]
    assert target.startswith("https://c1:")
    site = trial.site.hub
    hosts = [
        f"{site.host}:{site.api_port}",
        f"{site.host}:{site.portal_port}",
        f"127.0.0.1:{site.proxy_api_port}",
    ]
    for host in [*hosts, target.removeprefix("https://")]:
        for scheme in ("http", "https"):
            done = trial.attempt("curl", "--insecure", "--silent", "--max-time", "10", f"{scheme}://{host}/")
            # 7 would be "nothing listens there".
            assert done.returncode not in (0, 7), (scheme, host)


@pytest.mark.long
def test_while_the_hub_is_down_no_other_notebook_gets_an_ended_ones_requests(trial, hub):
    def gets_request(folder, port, path="/user/student1/api", on="c1"):
        with ThreadPoolExecutor() as threads:
            heard = threads.submit(trial.python, LISTEN, folder, str(port), on=on)
            until(lambda: hub.request("GET", path).status_code == 418 or heard.done())
            return "GET" in heard.result()

    def with_certificate(names, *where):
        folder = trial.python(ISSUE, *names)
        try:
            return gets_request(folder, *where)
        finally:
            trial.run("rm", "-r", folder)

    ended, _ = hub.start("student1", profile="cpu"), hub.start("student2", profile="cpu")
    neighbours = hub.kernel("student2").run("import os; print(os.environ['GPUDESK_JOB_FOLDER'])")
    route = hub.api("GET", "proxy").json()["/user/student1/"]
    port, launch, site = route["target"].rpartition(":")[2], route["data"]["launch"], trial.site.hub
    assert hub.request("GET", "/user/student1/api").ok
    with trial.without("hub"):
        trial.run("scancel", ended)
        until(lambda: not trial.jobs("student1"))
        assert not gets_request(neighbours, port)
        assert hub.request("GET", "/user/student2/api").ok
        assert not with_certificate(["user-student1", "c1", "0123.launch.invalid"], port)
        assert with_certificate(["user-student1", "c1", launch], port)
        # As from before certificates named a launch.
        assert not with_certificate(["user-student2", "c1"], port)
        assert with_certificate(["user-student1", "c1"], port)
        # As of a notebook that runs on the hub's own machine.
        assert not with_certificate(["user-student2", site.host], site.api_port, "/hub/login", "interface")


def test_one_student_cannot_reach_anothers_server_key_script_or_log(trial, hub):
    job_id = hub.start("student1")
    token = hub.token("student2")
    folder = hub.kernel("student1").run("import os; print(os.environ['GPUDESK_JOB_FOLDER'])")
    log = re.search(r"StdOut=(\S+)", trial.run("scontrol", "show", "job", job_id))[1]
    for private in (f"{folder}/tls.key", log):
        trial.run("cat", private, user="student1", on="c1")
        assert "denied" in trial.attempt("cat", private, user="student2", on="c1").stderr
    script = trial.attempt("scontrol", "write", "batch_script", job_id, "-", user="student2")
    assert "gpudesk_notebook" not in script.stdout
    session, _ = hub.log_in("student2")
    assert session.get(f"{trial.url}/user/student1/lab").status_code in (403, 404)
    assert hub.request("GET", "/user/student1/api/contents", token).status_code == 403


def test_a_job_enrols_with_its_owners_munge_credential_and_only_with_the_hub(trial, hub):
    with trial.at_job_start("student1", "sleep 600"):
        job_id = hub.submit("student1")
        until(lambda: trial.job_of("student1")["state"] == "RUNNING")
        url, fingerprint, launch = enrolment_arguments(trial, job_id)

        def enrol(user="student1", pin=fingerprint):
            return trial.python(ENROL, url, pin, launch, job_id, user=user, on="c1")

        assert "no server of this user" in enrol(user="student2")
        assert "is not the hub" in enrol(pin="0" * 64)
        forged = trial.run(
            "curl", "--insecure", "--silent", "--data", "MUNGE:forged:", f"{url}/enrol", on="c1"
        )
        assert "not valid" in forged
        assert "environment" in enrol()


def test_the_hub_can_run_only_the_launcher_and_only_as_a_person(trial):
    def sudo(account, target, *command, request=""):
        return trial.attempt("sudo", "-n", "-u", target, *command, user=account, stdin=request)

    assert sudo("gpudesk-hub", "student1", "id").returncode == 1
    assert sudo("gpudesk-hub", "student1", LAUNCHER, "--help").returncode == 1
    assert sudo("gpudesk-hub", "root", LAUNCHER).returncode == 1
    assert sudo("gpudesk-portal", "student1", LAUNCHER).returncode == 1
    assert "system accounts" in sudo("gpudesk-hub", "slurm", LAUNCHER, request="{}").stdout
    for request in ["", '{"action": "run"}', '{"action": "cancel", "job_id": "--user=student1"}', "[1]"]:
        assert "cannot read this request" in sudo("gpudesk-hub", "student1", LAUNCHER, request=request).stdout

    batch_job = trial.sbatch("student1")
    request = json.dumps({"action": "cancel", "job_id": batch_job})
    assert sudo("gpudesk-hub", "student1", LAUNCHER, request=request).stdout.strip() == "{}"
    assert trial.job_of("student1")["state"] in ("PENDING", "RUNNING")


def test_users_cannot_read_the_services_secrets(trial):
    for secret in ("hub/admin-token", "hub/internal-ssl/hub-ca/hub-ca.key", "proxy/token", "portal/token"):
        assert trial.run("cat", f"/var/lib/gpudesk/{secret}")
        assert "denied" in trial.attempt("cat", f"/var/lib/gpudesk/{secret}", user="student1").stderr
