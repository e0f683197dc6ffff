"""The trial cluster, as tests and benchmarks drive it."""

import email.policy
import json
import os
import re
import secrets
import shutil
import stat
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import tomli_w

from gpudesk_trial import cluster, configuration, foreign, freeipa, people, services
from gpudesk_trial.foreign import layers
from gpudesk_trial.foreign.slurm import JOB_NAME as SITES_OWN_JOB
from gpudesk_trial.layout import slurm_commands, slurm_conf, venv, write
from gpudesk_trial.machines import INTERFACE, IPA, Machine, as_account, shell_environment
from support.hub import Hub
from support.waiting import until

GPUDESK = str(Path(sys.executable).with_name("gpudesk"))
OWN_LIMIT, SHARED_LIMIT = "the user's limit", "the account's limit"
# Slurm names whichever of a limit's resources it checks first.
LIMITS = {
    "QOSMaxGRESPerUser": OWN_LIMIT,
    "QOSMaxBillingPerUser": OWN_LIMIT,
    "QOSMaxJobsPerUserLimit": OWN_LIMIT,
    "QOSMaxCpuPerUserLimit": OWN_LIMIT,
}
LIMITS |= {"AssocGrpGRES": SHARED_LIMIT, "AssocGrpBilling": SHARED_LIMIT, "AssocGrpJobsLimit": SHARED_LIMIT}
TIMED_OUT = (
    "echo 'sbatch: error: Batch job submission failed: Socket timed out on send/recv operation' >&2; exit 1"
)
SHORT_TIMERS = {
    "auth.authenticator.FreeIpaAuthenticator.auth_refresh_age": 2,
    "auth.authenticator.RECHECK_PEOPLE_SECONDS": 4,
    "backends.backend.BUSY_SECONDS": 1.5,
    "backends.backend.IDLE_SECONDS": 1.5,
    "backends.slurm.notebook.CANCEL_AGAIN_SECONDS": 2,
    "backends.slurm.notebook.HIDDEN_JOB_SECONDS": 4,
    "backends.slurm.orphans.ORPHAN_GRACE_SECONDS": 6,
    "launch.access.RECHECK_PEOPLE_SECONDS": 4,
    "startup.CHECK_ROUTES_SECONDS": 2,
}
IPA_CALLS = f"""
import json, sys
from gpudesk.adapters.freeipa.connection import Connection
from gpudesk.core.settings.access import FreeIpa
password, calls = json.load(sys.stdin)
connection = Connection(FreeIpa(server="{IPA.full_name}"), 300)
connection.login("admin", password)
print(json.dumps([connection.call(method, *arguments, **options) for method, arguments, options in calls]))
"""


def gpudesk(*arguments, check=True, **settings):
    done = subprocess.run([GPUDESK, *arguments], capture_output=True, text=True, **settings)
    assert not (check and done.returncode), done.stderr
    return done


def _slurm(command):
    """The real one, while another is `wrapped`."""
    return f"{slurm_commands()}/{command}"


def _at_once(action, services):
    with ThreadPoolExecutor() as threads:
        list(threads.map(action, services))


class Trial:
    def __init__(self):
        self.made, self.logins = [], {}
        self.refresh()

    def refresh(self):
        info = json.loads(gpudesk("trial", "info", "--json").stdout)
        self.url, self.admin_token = info["url"], info["admin_token"]
        self.port = cluster.running_settings().port
        self.logins |= {login["name"]: login for login in info["users"]}
        self.site = None if cluster.is_bare() else configuration.current_site()

    def switch_to(self, site, bare=False):
        """With `bare`, gpudesk is not installed on a foreign site that lacks it."""
        now = cluster.running_settings().site
        if now != site and {now, site} & foreign.SITES.keys():
            # Each foreign site has a directory of its own.
            self.remove_made_people()
        if now != site and site in foreign.SITES:
            self.start_afresh(site, bare)
        elif now != site or (cluster.is_bare() and not bare):
            gpudesk("trial", "up", "--site", site)
            self.refresh()

    def start_afresh(self, site, bare):
        """A foreign site, as it was before anything was installed on it."""
        gpudesk("trial", "down")
        layers.forget(site)
        gpudesk("trial", "up", "--site", site, "--port", str(self.port), *(["--bare"] if bare else []))
        self.refresh()

    def attempt(self, *command, user=None, stdin="", on=INTERFACE.name):
        command = as_account(user, list(command)) if user else command
        arguments = Machine(on, 0).command(*command)
        return subprocess.run(
            arguments, env=shell_environment(), input=stdin, capture_output=True, text=True, timeout=90
        )

    def run(self, *command, **settings):
        done = self.attempt(*command, **settings)
        assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
        return done.stdout.strip()

    def python(self, code, *arguments, **settings):
        return self.run(f"{venv()}/bin/python", "-I", "-c", code, *arguments, **settings)

    def ipa(self, method, *arguments, **options):
        return self.ipa_calls([(method, arguments, options)])[0]

    def ipa_calls(self, calls):
        return json.loads(
            self.python(IPA_CALLS, stdin=json.dumps([freeipa.ADMIN_PASSWORD.read_text(), calls]))
        )

    def new_people(self, *group_lists, in_slurm=True):
        logins = [people.new_login(f"test-{secrets.token_hex(3)}", *groups) for groups in group_lists]
        self.made += [login["name"] for login in logins]
        people.provision(logins, sorted({group for groups in group_lists for group in groups}))
        if in_slurm:
            self.run("gpudesk", "policy", "apply")
        self.logins |= {login["name"]: login for login in logins}
        return [login["name"] for login in logins]

    def new_person(self, *groups, **settings):
        return self.new_people(groups, **settings)[0]

    def remove_made_people(self):
        for name in [] if cluster.is_bare() else self.made:
            Hub(self).api("DELETE", f"users/{name}")
        if self.made:
            self.ipa("user_del", self.made, **{"continue": True})
            self.attempt("sacctmgr", "--immediate", "delete", "user", ",".join(self.made))
        for name in self.made:
            shutil.rmtree(INTERFACE.path(f"/home/{name}"), ignore_errors=True)
        self.made.clear()

    def password(self, name):
        return self.logins[name]["password"]

    def start(self, service):
        services.start(configuration.generated_site(), service, real_gpus=False)

    def stop(self, service):
        services.stop(configuration.generated_site(), service)

    @contextmanager
    def without(self, *services):
        self.stop_all(*services)
        try:
            yield
        finally:
            self.start_all(*services)

    def start_all(self, *services):
        _at_once(self.start, services)

    def stop_all(self, *services):
        _at_once(self.stop, services)

    def kill(self, service):
        supervisor = INTERFACE.path(f"/run/units/{service}.service").read_text()
        self.run("pkill", "-KILL", "--parent", supervisor)
        self.run("systemctl", "stop", service)

    def log(self, service):
        log = services.log_of(configuration.generated_site(), service)
        return log.read_text(errors="replace") if log.exists() else ""

    @contextmanager
    def file(self, path, content, mode=0o644):
        """A file in the trial, put back as it was afterwards."""
        target = INTERFACE.path(path)
        before = (target.read_bytes(), target.stat()) if target.exists() else None
        write(target, content, mode)
        try:
            yield
        finally:
            if before is None:
                target.unlink()
            else:
                content, status = before
                write(target, content, stat.S_IMODE(status.st_mode))
                os.chown(target, status.st_uid, status.st_gid)

    def put(self, user, path, text):
        """A file of the user's own, by its path from their home."""
        self.run("sh", "-c", 'mkdir -p "$(dirname "$0")"; cat >"$0"', path, user=user, stdin=text)

    def at_job_start(self, user, line):
        """Injects a fault: the site's profile runs `line` in this user's jobs, before Jupyter."""
        only = f'[ -n "${{SLURM_JOB_ID:-}}" ] && [ "$USER" = {user} ]'
        return self.file(f"/etc/profile.d/test-{user}.sh", f"if {only}; then {line}; fi\n")

    def restart(self, service):
        self.stop(service)
        self.start(service)

    @contextmanager
    def _reconfigured(self, service, path, change):
        try:
            with self.file(path, change(INTERFACE.path(path).read_text())):
                self.restart(service)
                yield
        finally:
            self.restart(service)

    def slurm_setting(self, lines):
        return self._reconfigured("slurmctld", slurm_conf(), lambda text: f"{text}{lines}\n")

    def hub_setting(self, lines):
        """What an administrator would add to jupyterhub_config.py."""
        return self._reconfigured("hub", "/etc/gpudesk/jupyterhub_config.py", lambda text: f"{text}{lines}\n")

    def site_setting(self, service="hub", **sections):
        return self._reconfigured(
            service, "/etc/gpudesk/site.toml", lambda text: tomli_w.dumps(tomllib.loads(text) | sections)
        )

    @contextmanager
    def reservation(self, node, minutes_ahead):
        when = [f"start=now+{minutes_ahead}minutes", "duration=120", "flags=ignore_jobs"]
        self.run(
            "scontrol", "create", "reservation", "reservation=test", f"nodes={node}", "users=root", *when
        )
        try:
            yield
        finally:
            self.run("scontrol", "delete", "reservation=test")

    @contextmanager
    def preemption(self):
        """Jobs of faculty2 with --qos=test-urgent then push other faculty jobs back into the queue."""
        more = "PreemptType=preempt/qos\nPreemptMode=REQUEUE\nPreemptParameters=send_user_signal"
        with self.slurm_setting(more), self.without("worker"):
            self.run("sacctmgr", "-i", "add", "qos", "test-urgent", "preempt=gpudesk-faculty", "priority=100")
            try:
                self.run("sacctmgr", "-i", "modify", "user", "faculty2", "set", "qos+=test-urgent")
                yield
            finally:
                self.cancel_every_job()
                until(lambda: self.attempt("sacctmgr", "-i", "delete", "qos", "test-urgent").returncode == 0)

    @contextmanager
    def small_home(self, user, options):
        """A volume of 1 MB in the place of a home folder, on the machines that use it."""
        uid, machines = self.run("id", "-u", user), ("interface", "c1")
        for machine in machines:
            mount = ["mount", "-t", "tmpfs", "-o", f"size=1m,mode=700,uid={uid},{options}", "tmpfs"]
            self.run(*mount, f"/home/{user}", on=machine)
        try:
            yield machines
        finally:
            for machine in machines:
                self.run("umount", "--lazy", f"/home/{user}", on=machine)

    @contextmanager
    def forwarded(self, port, to_port):
        """On the interface node's loopback, where the proxy's port is the same whichever the host has."""
        if port == to_port:
            yield
            return
        relay = f"/usr/lib/systemd/systemd-socket-proxyd 127.0.0.1:{to_port}"
        unit = (
            f"[Service]\nExecStart=systemd-socket-activate -l 127.0.0.1:{port} {relay}\nX_ListensOn=:{port}\n"
        )
        with self.file("/etc/systemd/system/forward.service", unit):
            self.run("systemctl", "start", "forward")
            try:
                yield
            finally:
                self.run("systemctl", "stop", "forward")

    def wrapped(self, command, script):
        """Injects a fault: `script` runs in place of a Slurm command, which it finds as $real."""
        return self.file(
            f"/usr/local/bin/{command}", f"#!/bin/bash\nreal=/usr/bin/{command}\n{script}\n", 0o755
        )

    def jobs(self, user=None):
        """Straight from Slurm, and not through gpudesk's own reader. A foreign site's own jobs are left out."""
        columns = ["id", "user", "state", "node", "reason", "name", "comment"]
        who = [f"--user={user}"] if user else []
        output = self.run(_slurm("squeue"), "--noheader", "--sort=i", "--format=%A|%u|%T|%N|%r|%j|%k", *who)
        jobs = [dict(zip(columns, line.split("|", 6), strict=False)) for line in output.splitlines()]
        return [job for job in jobs if job["name"] != SITES_OWN_JOB]

    def job_of(self, user):
        (job,) = until(lambda: self.jobs(user))
        return job

    def sbatch(self, user, *options, script="sleep 3600"):
        return self.run(
            _slurm("sbatch"), "--parsable", "--output=/dev/null", *options, f"--wrap={script}", user=user
        )

    def refusal(self, user, *options):
        """What sbatch says to a job that it must not take."""
        done = self.attempt(_slurm("sbatch"), "--output=/dev/null", *options, "--wrap=true", user=user)
        assert done.returncode, f"sbatch took {options}"
        return done.stderr

    def states(self, *job_ids):
        """RUNNING, or the reason for waiting, once Slurm has looked at each. None for one that is gone."""

        def settled():
            jobs = {
                job["id"]: job["reason"] if job["state"] == "PENDING" else job["state"] for job in self.jobs()
            }
            states = [LIMITS.get(jobs.get(job_id), jobs.get(job_id)) for job_id in job_ids]
            return not {"None", "COMPLETING"} & set(states) and states

        return until(settled)

    def mail_to(self, name):
        """The subjects and texts that the trial's mail server got for someone."""
        raw = re.findall(
            r"MESSAGE FOLLOWS -+\n(?:mail options.*\n\n)?((?s:.*?))\n-+ END MESSAGE", self.log("mail")
        )
        mails = [email.message_from_string(text, policy=email.policy.default) for text in raw]
        return " ".join(f"{m['Subject']} {m.get_content()}" for m in mails if m["To"].startswith(f"{name}@"))

    def fill(self, partition="rtx2080ti", gpus=8):
        """A faculty member's plain batch job takes these GPUs."""
        job_id = self.sbatch("faculty2", f"--partition={partition}", f"--gres=gpu:{gpus}", "--mem=1G")
        until(lambda: any((job["id"], job["state"]) == (job_id, "RUNNING") for job in self.jobs("faculty2")))
        return job_id

    def resume_nodes_with_slow_kills(self):
        """On a busy host, Slurm may drain a node whose job was cancelled just as it started."""
        for line in self.run(_slurm("sinfo"), "--noheader", "--Node", "--format=%N %E").splitlines():
            if line.endswith("Kill task failed"):
                self.attempt(_slurm("scontrol"), "update", f"nodename={line.split()[0]}", "state=resume")

    def cancel_every_job(self):
        if jobs := self.jobs():
            self.run(_slurm("scancel"), *(job["id"] for job in jobs))
            until(lambda: not self.jobs())
