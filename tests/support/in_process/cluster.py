"""The services and the fakes together. Its methods are named like those of support.trial.Trial."""

import asyncio
import ctypes
import os
import secrets
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from unittest import mock

import sqlalchemy as sa
from typer.testing import CliRunner

from gpudesk.adapters.slurm.command import NoAnswer, Slurm
from gpudesk.adapters.storage import roots
from gpudesk.app.cli.main import command_line
from gpudesk.core import database, deployment
from gpudesk.core.errors import Refusal
from gpudesk.runtime.adapters import Adapters
from gpudesk.runtime.slurm_accounts import GROUPS_SECONDS
from gpudesk.runtime.worker_client import ask_worker
from support.fakes.clock import FakeClock
from support.fakes.freeipa import FakeFreeIpa
from support.fakes.mail import FakeMailServer
from support.fakes.notebook import FakeNotebook
from support.fakes.proxy import FakeProxy
from support.fakes.slurm import FakeSlurm, launchers_commands
from support.fakes.storage import InProcessStorage
from support.fakes.unix_accounts import FakeUnixAccounts
from support.in_process import installation, network, services
from support.in_process.logs import Logs
from support.in_process.service_thread import ServiceThread
from support.trial import LIMITS

STUDENTS = 10
REAL_SECONDS = 60
SETRESUID = {"x86_64": 117, "aarch64": 147}

_command_line = cache(command_line)


def _set_threads_euid(uid):
    assert ctypes.CDLL(None).syscall(SETRESUID[os.uname().machine], -1, uid, -1) == 0


class Cluster(ExitStack):
    """One at a time in a process. It has the trial's logins: student1 to 10, two of each other group, and admin1."""

    def __init__(self, site="salzburg", services=("worker", "portal", "hub"), **sections):
        super().__init__()
        self._name, self._services, self._sections = site, services, sections
        self.site = installation.site_of(site, **sections)
        self.clock, self.logs = FakeClock(), Logs()
        self.freeipa, self.mail = FakeFreeIpa(self.clock), FakeMailServer(self.clock)
        self.accounts = FakeUnixAccounts(self.freeipa, self.site.storage.homes)
        self.slurm = FakeSlurm(self.site, self.clock, self.accounts)
        self.storage = InProcessStorage(self.site, self.clock)
        self.adapters = Adapters(self.slurm, self.freeipa, self.storage, self.accounts, self.clock)
        self.hub_config = {}
        """What an administrator would add to jupyterhub_config.py, as {"JupyterHub": {...}}. For the next start."""
        self.notebooks = {}
        """By job id, the latest run of each."""
        self.silent_users = set()
        """Their jobs run, but do not enrol by themselves."""
        self._threads, self._runs, self._passwords = {}, {}, {}

    def __enter__(self):
        try:
            self._set_up()
        except BaseException:
            self.close()
            raise
        return self

    def _set_up(self):
        self.enter_context(self.logs.collecting())
        installation.install(self.site)
        fakes = (self.slurm, self.freeipa, self.storage, self.mail)
        self.clock.is_held_up = lambda: any(fake.holds_a_call for fake in fakes)
        for context in (
            network.private_network(self.site),
            services.as_fresh_processes(self.site, self.clock),
            launchers_commands(),
            mock.patch("smtplib.SMTP", self.mail),
            mock.patch.object(roots, "STATE", installation.folder() / "storage"),
        ):
            self.enter_context(context)
        self._add_people()
        self.admin_token = deployment.service_secret(self.site, "hub", "admin-token")
        self.proxy, self.nodes = FakeProxy(self.site), ServiceThread("nodes")
        self.callback(self.nodes.stop)
        self.url = self.nodes.call(self.proxy.start())
        self.nodes.on_stop.push_async_callback(self.proxy.stop)
        self.slurm.controller.on_start, self.slurm.controller.on_end = self._run_job, self._end_job
        self.callback(vars(self.slurm.controller).update, on_start=id, on_end=id)
        for service in self._services:
            self.callback(self.stop, service)
            self._boot(service)
        self.clock.settle()

    def _add_people(self):
        site = self.site
        for account in (site.freeipa.account, site.freeipa.worker_account):
            self.freeipa.add_person(account, installation.SERVICE_PASSWORD)
        for group in site.login_groups:
            self.freeipa.call("group_add", group)
        self._add_person("admin1", site.admin_groups)
        for group in {*site.groups, *site.approver_groups} - {site.courses and site.courses.students_group}:
            for number in range(STUDENTS if group == "students" else 2):
                self._add_person(f"{group.removesuffix('s')}{number + 1}", [group])

    def _add_person(self, name, groups):
        self._passwords[name] = secrets.token_hex(8)
        self.freeipa.add_person(name, self._passwords[name], groups)
        account = self.accounts.by_name(name)
        Path(account.pw_dir).mkdir(0o700)
        os.chown(account.pw_dir, account.pw_uid, account.pw_gid)

    def _run_job(self, job):
        if "gpudesk_notebook.start" in job.script:
            notebook = self.notebooks[job.id] = FakeNotebook(job, network.node_addresses(self.site)[job.node])
            if job.user not in self.silent_users:
                self._runs[job.id] = self.nodes.begin(notebook.run())

    def _end_job(self, job):
        if run := self._runs.pop(job.id, None):
            run.cancel()

    def _boot(self, service):
        if service not in self._threads:
            self._threads[service] = ServiceThread(service)
            self._threads[service].call(services.START[service](self))

    def start(self, service):
        """ "hub", "portal" or "worker". Returns after the first round of its duties."""
        self._boot(service)
        self.clock.settle()

    def stop(self, service):
        """Whatever it is doing is cut short."""
        if thread := self._threads.pop(service, None):
            thread.stop()

    def restart(self, service):
        self.stop(service)
        self.start(service)

    @contextmanager
    def without(self, service):
        self.stop(service)
        yield
        self.start(service)

    def change_site(self, **sections):
        """Restarts the services with these tables of the site file."""
        for service in reversed(self._services):
            self.stop(service)
        self._sections |= sections
        self.site = self.storage.site = installation.site_of(self._name, **self._sections)
        installation.write_site_file(self.site)
        for service in self._services:
            self.start(service)

    def log(self, service):
        return self.logs.of(service)

    def until(self, condition, seconds=60, every=1):
        """The first true value of `condition()`. Between tries the clock goes on by `every`, and `seconds` in all."""
        deadline = time.monotonic() + REAL_SECONDS
        while not (value := condition()):
            assert time.monotonic() < deadline, f"still {value!r}"
            self.clock.advance(every if seconds > 0 else 0)
            time.sleep(0.005 if seconds > 0 else 0.1)
            seconds -= every
        return value

    def today(self):
        return self.clock.today(self.site.zone)

    def ipa(self, method, *arguments, **options):
        return self.freeipa.call(method, *arguments, **options)

    def new_person(self, *groups, in_slurm=True):
        self._add_person(name := f"test-{secrets.token_hex(3)}", groups)
        if in_slurm:
            self.clock.advance(GROUPS_SECONDS)
        return name

    def password(self, name):
        return self._passwords[name]

    def mail_to(self, name):
        return self.mail.sent_to(name)

    def run(self, *command, user="root"):
        """One of Slurm's commands, with long options."""
        return self.slurm.execute(*command, user=user).strip()

    def sbatch(self, user, *options):
        return self.run("sbatch", *options, user=user)

    def refusal(self, user, *options):
        """What sbatch says to a job that it must not take."""
        try:
            self.sbatch(user, *options)
        except NoAnswer as failure:
            return failure.detail
        raise AssertionError(f"sbatch took {options}")

    def fill(self, partition="rtx2080ti", gpus=8):
        """A faculty member's plain batch job takes these GPUs."""
        job_id = self.sbatch("faculty2", f"--partition={partition}", f"--gres=gpu:{gpus}")
        assert self.states(job_id) == ["RUNNING"]
        return job_id

    def jobs(self, user=None):
        with self.slurm.lock:
            self.slurm.catch_up()
            jobs = [job for job in self.slurm.controller.jobs.values() if not job.has_ended]
            return [dict(vars(job)) for job in jobs if user in (None, job.user)]

    def job_of(self, user):
        (job,) = self.until(lambda: self.jobs(user))
        return job

    def states(self, *job_ids):
        """RUNNING, or the reason for waiting. None for one that is gone."""
        states = {job["id"]: job["reason" if job["state"] == "PENDING" else "state"] for job in self.jobs()}
        return [LIMITS.get(states.get(job_id), states.get(job_id)) for job_id in job_ids]

    def shell(self, user, script):
        """Really runs, with the user's ids, in the shared folder. For what the folders' permissions allow."""
        account = self.accounts.by_name(user)
        ids = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": self.accounts.gids_of(user)}
        command = ["sh", "-ec", script]
        return subprocess.run(command, **ids, cwd=self.site.storage.shared, capture_output=True, text=True)

    def ask_worker(self, action, user="", peer="root", fields=None, **arguments):
        """Over its socket, as a process of the account `peer`."""

        async def ask():
            # The kernel notes who connects. Python's own call would change the ids of every thread.
            _set_threads_euid(self.accounts.by_name(peer).pw_uid)
            return await ask_worker(self.site, action, fields or arguments, user)

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, ask()).result()

    def check_access(self, action, may, may_not, **fields):
        """The worker's own word, whatever the portal would show. Of those who may, the first one's request is done."""

        def status_for(user):
            answer = self.ask_worker(action, user, deployment.account_of("portal"), fields)
            return answer.status, answer.message

        trail = self.sql("SELECT * FROM events")
        for user in may_not:
            assert (answer := status_for(user))[0] == 403, (action, user, answer)
        assert self.sql("SELECT * FROM events") == trail
        for place, user in enumerate(may):
            assert (answer := status_for(user))[0] in ((200, 400) if place else (200,)), (
                action,
                user,
                answer,
            )

    def gpudesk(self, *arguments):
        """The command, as root. Its exit code, and all that it printed."""
        as_root = {"GPUDESK_SITE": f"{installation.folder()}/site.toml"}
        with mock.patch.object(Slurm, "run", self.slurm.run):
            done = CliRunner().invoke(_command_line(), list(map(str, arguments)), env=as_root)
        if not isinstance(done.exception, Refusal | SystemExit | None):
            raise done.exception
        return done.exit_code, done.output + (
            str(done.exception) if isinstance(done.exception, Refusal) else ""
        )

    def sql(self, statement, **parameters):
        with database.connect(self.site).begin() as connection:
            result = connection.execute(sa.text(statement), parameters)
            return [tuple(row) for row in result] if result.returns_rows else None
