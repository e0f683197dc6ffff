"""The fakes and the trial's real services, behind the same names."""

import asyncio
import email
import json
import math
import pwd
import secrets
from contextlib import ExitStack

from gpudesk.adapters import mail
from gpudesk.adapters.slurm.command import TIMEOUT, NoAnswer, Slurm
from gpudesk.adapters.slurm.launcher_client import LAUNCHER
from gpudesk.adapters.storage.client import StorageHelper
from gpudesk.adapters.unix_accounts import UnixAccounts
from gpudesk.core.clock import SYSTEM_CLOCK
from gpudesk.core.deployment import account_of
from gpudesk.runtime.adapters import Adapters
from gpudesk_trial import freeipa
from gpudesk_trial.layout import VENV, inside
from support.fakes.freeipa import NEVER, Transport
from support.fakes.slurm import credential
from support.in_process.cluster import Cluster

SEND_MAIL = """
import asyncio, sys
from gpudesk.adapters import mail
from gpudesk.app.site import load_site
asyncio.run(mail.send(load_site(), *sys.argv[1:]))
"""


class Systems(ExitStack):
    """`cluster` is a Cluster or a Trial, and `admin` a connection of FreeIPA's administrator."""

    def new_name(self, start="test-", removal="user_del"):
        self.callback(
            self.admin.call,
            "batch",
            {"method": removal, "params": [[name := start + secrets.token_hex(3)], {}]},
        )
        return name

    def new_group(self, start="test-"):
        return self.new_name(start, "group_del")

    def new_person(self, password="a password", **more):
        entry = {"givenname": "A", "sn": "B", "userpassword": password}
        self.admin.call("user_add", name := self.new_name(), **entry | more)
        self.admin.call("user_mod", name, krbpasswordexpiration=NEVER)
        return name

    def _use(self, cluster, site, adapters, admin_password):
        self.cluster, self.site, self.adapters = cluster, site, adapters
        self.slurm, self.clock = adapters.slurm, adapters.clock
        self.admin = adapters.freeipa(site.freeipa, 60, site.freeipa.server)
        self.admin.login("admin", admin_password)
        return self


class Fakes(Systems):
    def __enter__(self):
        cluster = self.enter_context(Cluster(services=["worker"]))
        cluster.stop("worker")
        cluster.freeipa.add_person("admin", "the administrator's")
        return self._use(cluster, cluster.site, cluster.adapters, "the administrator's")

    def munge(self, user, payload):
        return credential(self.adapters.accounts.by_name(user).pw_uid, payload)

    def shell(self, user, script):
        return self.cluster.shell(user, script)

    def shell_as_root(self, script):
        assert not self.cluster.shell("root", script).returncode

    def remove_from_accounting(self, name):
        """The next test has fakes of its own."""

    def add_trust(self, **entry):
        self.cluster.freeipa.directory.trusts.append({key: [value] for key, value in entry.items()})

    async def send_mail(self, *message):
        await mail.send(self.site, *message)


class Real(Systems):
    def __init__(self, trial):
        super().__init__()
        self._trial = trial

    def __enter__(self):
        trial = self._trial
        trial.switch_to("salzburg")
        trial.cancel_every_job()
        self.callback(trial.cancel_every_job)
        files = {
            key: str(inside(getattr(trial.site.freeipa, key)))
            for key in ("password_file", "worker_password_file")
        }
        adapters = Adapters(
            TrialSlurm(trial),
            lambda *where: Curl(trial).connection(*where),
            TrialStorage(trial),
            TrialAccounts(trial),
            SYSTEM_CLOCK,
        )
        site = trial.site.model_copy(update={"freeipa": trial.site.freeipa.model_copy(update=files)})
        return self._use(trial, site, adapters, freeipa.ADMIN_PASSWORD.read_text())

    def add_trust(self, **entry):
        """Only the entry that `ipa trust-add` would leave. There is no Active Directory behind it."""
        ldap = ["-QY", "EXTERNAL", "-H", "ldapi://%2frun%2fslapd-CLUSTER-TEST.socket"]
        dn = f"cn={entry['cn']},cn=trusts,dc=cluster,dc=test"
        lines = [
            f"dn: {dn}",
            "objectclass: ipaNTTrustedDomain",
            "objectclass: ipaIDObject",
            "uidnumber: 99999999",
        ]
        lines += [f"{key}: {value}" for key, value in entry.items()]
        self._trial.run("ldapadd", *ldap, stdin="\n".join(lines) + "\n", on="ipa")
        self.callback(self._trial.run, "ldapdelete", *ldap, dn, on="ipa")

    def munge(self, user, payload):
        return self._trial.run("munge", stdin=payload, user=user)

    def shell(self, user, script):
        return self._trial.attempt("sh", "-ec", f"cd {self.site.storage.shared}; {script}", user=user)

    def shell_as_root(self, script):
        assert not self.shell(None, script).returncode

    def remove_from_accounting(self, name):
        """The account and the QOS of this name."""
        self._trial.cancel_every_job()
        for entity in ("account", "qos"):
            self._trial.attempt("sacctmgr", "--immediate", "delete", entity, name)

    async def send_mail(self, *message):
        self._trial.python(SEND_MAIL, *message)


class TrialSlurm(Slurm):
    def __init__(self, trial):
        self._trial = trial

    async def run(self, *command, stdin="", seconds=TIMEOUT, max_bytes=math.inf):
        command = [f"{VENV}/bin/gpudesk-launcher" if word == LAUNCHER else word for word in command]
        user = account_of("hub") if command[0] == "sudo" else None
        done = self._trial.attempt("env", "SLURM_TIME_FORMAT=%s", *command, stdin=stdin, user=user)
        if done.returncode:
            raise NoAnswer(done.stderr or done.stdout)
        return done.stdout


class Curl(Transport):
    """The trial's network has no link to the host."""

    def __init__(self, trial):
        self._trial, self._cookie = trial, ""

    def answer(self, request, seconds):
        headers = {name: request.headers[name] for name in ("Referer", "Content-Type", "Accept")}
        options = [
            f"-H{name}:{value}" for name, value in {**headers, "Cookie": self._cookie, "Expect": ""}.items()
        ]
        options += [
            "--silent",
            "--include",
            "--cacert",
            self._trial.site.freeipa.ca_file,
            "--data-binary",
            "@-",
        ]
        head, _, body = self._trial.run("curl", *options, request.url, stdin=request.body).partition("\n\n")
        status, _, lines = head.partition("\n")
        reply = email.message_from_string(lines)
        self._cookie = reply.get("Set-Cookie", self._cookie).partition(";")[0]
        return int(status.split()[1]), dict(reply), body.encode()


class TrialStorage(StorageHelper):
    def __init__(self, trial):
        self._trial = trial

    async def call(self, order, stdout=asyncio.subprocess.PIPE):
        command = ["sudo", "--non-interactive", f"{VENV}/bin/gpudesk-storage"]
        return self._trial.run(*command, stdin=json.dumps(order), user=account_of("worker")).encode()


class TrialAccounts(UnixAccounts):
    def __init__(self, trial):
        self._trial = trial

    def _entry(self, table, key):
        if (done := self._trial.attempt("getent", table, str(key))).returncode:
            raise KeyError(key)
        return [int(field) if field.isdigit() else field for field in done.stdout.strip().split(":")]

    def by_name(self, name):
        return pwd.struct_passwd(self._entry("passwd", name))

    by_uid = by_name

    def gid_of(self, group):
        return self._entry("group", group)[2]
