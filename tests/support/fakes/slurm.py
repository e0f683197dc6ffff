"""Answers the commands of Slurm, MUNGE and sudo from memory. Behind sudo runs the real launcher."""

import asyncio
import base64
import contextvars
import json
import math
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

from gpudesk.adapters.slurm import launcher, user_commands
from gpudesk.adapters.slurm.command import TIMEOUT, NoAnswer, Slurm
from gpudesk.adapters.slurm.jobs import read_minutes
from gpudesk.policy.slurm_conf import ENFORCE
from support.fakes import slurm_output as output
from support.fakes.faults import Down, Faulty, Refused, TimedOut
from support.fakes.slurm_accounting import Failed
from support.fakes.slurm_controller import Controller, Job, Reservation

STATES = {"R": "RUNNING", "S": "SUSPENDED", "PD": "PENDING"}
ACCOUNTING_COMMANDS = ("sacct", "sacctmgr")
THREADS = ThreadPoolExecutor(64, "fake-slurm")
_in_launcher = contextvars.ContextVar("in_launcher")


def launchers_commands():
    """While this is entered, the launcher's own commands go to the fake that has started it."""

    def run(command, stdin="", seconds=user_commands.TIMEOUT, settings=None):
        slurm, user = _in_launcher.get()
        try:
            return slurm.execute(*command, user=user, stdin=stdin, seconds=seconds)
        except NoAnswer as failure:
            raise user_commands.Unanswered(failure.detail) from None

    return mock.patch.object(user_commands, "slurm", run)


def credential(uid, payload):
    """What `munge` prints."""
    return f"MUNGE:{base64.b64encode(json.dumps([uid, payload]).encode()).decode()}:\n"


class FakeSlurm(Slurm, Faulty):
    """A fault's pattern is sought in the command line. The launcher's is "sudo USER ACTION"."""

    def __init__(self, site, clock, accounts):
        super().__init__(clock)
        self.site, self.accounts = site, accounts
        self.controller, self.lock = Controller(site, clock), threading.RLock()
        self.accounting = self.controller.accounting
        self.exists_since = self.controller.now
        clock.on_advance.append(self.catch_up)

    async def run(self, *command, stdin="", seconds=TIMEOUT, max_bytes=math.inf):
        return await asyncio.wrap_future(THREADS.submit(self.execute, *command, stdin=stdin, seconds=seconds))

    def execute(self, *command, user="root", stdin="", seconds=TIMEOUT):
        """Blocks, and raises NoAnswer."""
        program, *arguments = command
        options = dict(word[2:].partition("=")[::2] for word in arguments if word.startswith("--"))
        words = [word for word in arguments if not word.startswith("-")]

        def answer():
            if program == "sudo":
                return self._launch(options["user"], json.loads(stdin))
            with self.lock:
                self.controller.catch_up()
                lines = getattr(self, f"_{program}")(options, words, user, stdin)
                printed = lines if isinstance(lines, str) else "".join(f"{line}\n" for line in lines or ())
                self.controller.catch_up()
            return printed

        text = (
            f"sudo {options['user']} {json.loads(stdin)['action']}"
            if program == "sudo"
            else " ".join(command)
        )
        try:
            return self.through_faults(text, seconds, answer)
        except Down:
            raise NoAnswer(f"{program}: error: {_why_down(program)}") from None
        except TimedOut:
            raise NoAnswer(f"{program} took more than {seconds:.0f} s") from None
        except (Refused, Failed) as failure:
            raise NoAnswer(str(failure)) from None

    def controller_down(self):
        return self.down(r"^(squeue|sinfo|scontrol|scancel|sbatch|sshare)")

    def accounting_down(self):
        return self.down(r"^sacct")

    def catch_up(self):
        with self.lock:
            self.controller.catch_up()

    def job(self, job_id):
        """Slurm's own record, which a test may read and change."""
        self.catch_up()
        return self.controller.jobs[job_id]

    def end(self, job_id, state="COMPLETED", exit_code=0, signal=0):
        """As when the job's script ends, or the kernel kills it."""
        with self.lock:
            self.controller.finish(self.job(job_id), state, exit_code, signal)
            self.catch_up()

    def preempt(self, job_id):
        with self.lock:
            self.controller.requeue(self.job(job_id), "PREEMPTED")

    def add_past_job(self, user, account, start, seconds, **more):
        """One that the accounting remembers. By default it held one GPU of the site's first model."""
        wishes = {"given_model": next(iter(self.site.gpus)), "count": 1, "state": "COMPLETED"} | more
        times = {
            "submit": int(start),
            "eligible": int(start),
            "start": int(start),
            "end": int(start + seconds),
        }
        job_id, uid = str(10**6 + len(self.controller.past_runs)), self.accounts.by_name(user).pw_uid
        partition = next(iter(self.site.partitions))
        self.controller.past_runs.append(Job(job_id, user, uid, account, partition, **times | wishes))
        self.exists_since = min(self.exists_since, int(start))

    def _launch(self, user, request):
        try:
            home = Path(self.accounts.by_name(user).pw_dir)
        except KeyError:
            raise Failed(f"sudo: unknown user {user}") from None
        _in_launcher.set((self, user))
        return json.dumps(launcher.reply_of(launcher.ACTIONS[request["action"]], request, lambda: home))

    def _unmunge(self, options, words, user, stdin):
        try:
            uid, payload = json.loads(base64.b64decode(stdin.split(":")[1]))
        except (IndexError, ValueError):
            raise Failed("unmunge: Error: Failed to base64-decode credential") from None
        return f"UID:             {uid}\n\n{payload}"

    def _sbatch(self, options, words, user, stdin):
        wishes = {
            **{"name": options.get("job-name", "wrap"), "script": stdin, "is_held": "hold" in options},
            **{"cpus": int(options.get("cpus-per-task", 1)), "may_requeue": "no-requeue" not in options},
            **{
                "required_node": options.get("nodelist", ""),
                "memory_mb": _megabytes(options.get("mem", "1G")),
            },
            **{
                name: options.get(name, "")
                for name in ("account", "qos", "partition", "comment", "reservation")
            },
            "minutes": _minutes(options.get("time", "60")),
            "nice": int(options.get("nice", 0)),
        }
        if "gres" in options:
            kind, *model, count = options["gres"].split(":")
            wishes |= {"kind": kind, "model": "".join(model), "count": int(count)}
        return [self.controller.submit(user, self.accounts.by_name(user).pw_uid, **wishes).id]

    def _squeue(self, options, words, user, stdin):
        jobs = self.controller.jobs
        if "jobs" in options and options["jobs"] not in jobs:
            raise Failed("slurm_load_jobs error: Invalid job id specified")
        states = [STATES.get(state, state) for state in options.get("states", "PD,R,S").split(",")]
        for job in jobs.values():
            if (
                ("all" in states or job.state in states)
                and options.get("jobs", job.id) == job.id
                and (job.user == user or "me" not in options)
                and set(options.get("partition", job.partition).split(",")) & set(job.partition.split(","))
            ):
                if "Format" in options:
                    yield output.formatted(
                        output.squeue_row(job, self.controller.priority(job)), options["Format"]
                    )
                else:
                    yield options["format"].replace("%A", job.id).replace("%j", job.name)

    def _sinfo(self, options, words, user, stdin):
        return [
            output.formatted(
                output.sinfo_row(self.site, node, partition, self.controller.jobs_on(node)), options["Format"]
            )
            for node in self.controller.nodes.values()
            for partition in node.partitions
        ]

    def _scancel(self, options, words, user, stdin):
        accounts = getattr(self.controller.reservations.get(options.get("reservation")), "accounts", ())
        for job in self.controller.jobs.values():
            is_meant = job.id in words or (
                job.account in accounts and self._is_inside(job, options["reservation"])
            )
            if is_meant and not job.has_ended and options.get("state", job.state) == job.state:
                if user not in ("root", job.user):
                    raise Failed(
                        f"scancel: error: Kill job error on job id {job.id}: Access/permission denied"
                    )
                self.controller.finish(job, "CANCELLED")

    def _is_inside(self, job, name):
        reservation = self.controller.reservations[name]
        return job.reservation == name or (job.node in reservation.nodes and job.start >= reservation.start)

    def _scontrol(self, options, words, user, stdin):
        values = {key.lower(): value for key, _, value in (word.partition("=") for word in words) if value}
        reservations = self.controller.reservations
        match [word for word in words if "=" not in word]:
            case ["show", "config"]:
                return [
                    f"AccountingStorageEnforce = {','.join(ENFORCE)}",
                    "AccountingStorageTRES   = gres/gpu,gres/shard",
                    "ClusterName             = fake",
                    "PriorityType            = priority/multifactor",
                ]
            case ["show", "partition"]:
                return [f"PartitionName={name} MaxTime=UNLIMITED State=UP" for name in self.site.partitions]
            case ["show", "reservation"]:
                return [
                    f"ReservationName={name} StartTime={one.start} EndTime={one.end} Duration=0 "
                    f"Nodes={','.join(one.nodes)} Accounts={','.join(one.accounts) or '(null)'}"
                    for name, one in reservations.items()
                ] or ["No reservations in the system"]
            case ["create", "reservation"]:
                self._reserve(values)
            case ["delete"]:
                if not reservations.pop(values["reservationname"], None):
                    raise Failed("delete_reservation: Requested reservation is invalid")
            case ["requeue", job_id]:
                if not self._known(job_id).may_requeue:
                    raise Failed(f"Requested operation is presently disabled for job {job_id}")
                self.controller.requeue(self._known(job_id))
            case ["suspend" | "resume" as verb, job_id]:
                self._known(job_id).state = "SUSPENDED" if verb == "suspend" else "RUNNING"
            case ["hold" | "release" as verb, job_id]:
                self._known(job_id).is_held = verb == "hold"
            case ["update"] if "jobid" in values:
                for job_id in values.pop("jobid").split(","):
                    self._update_job(self._known(job_id), values)
            case ["update"]:
                self._update_node(values)
            case _:
                raise NotImplementedError(words)
        return None

    def _known(self, job_id):
        if not (job := self.controller.jobs.get(job_id)):
            raise Failed(f"Invalid job id specified for job {job_id}")
        return job

    def _reserve(self, values):
        start, end = (int(values[key].removeprefix("uts")) for key in ("starttime", "endtime"))
        new = Reservation(values["nodes"].split(","), start, end, values.get("accounts", "").split(","))
        if "MAINT" in values.get("flags", ""):
            self.controller.reservations[values["reservationname"]] = Reservation(new.nodes, start, end, [])
            return
        if not set(new.accounts) <= self.accounting.parents.keys():
            raise Failed("Error creating the reservation: Invalid account or account/partition combination")
        for other in self.controller.reservations.values():
            if set(other.nodes) & set(new.nodes) and other.start < end and start < other.end:
                raise Failed("Error creating the reservation: Requested reservation overlaps with another")
        self.controller.reservations[values["reservationname"]] = new

    def _update_job(self, job, values):
        if job.has_ended:
            raise Failed(f"Job has already finished for job {job.id}")
        for key, value in values.items():
            if key == "timelimit":
                job.minutes = _minutes(value)
                job.end = job.start and job.start + job.minutes * 60
            elif key == "starttime":
                job.eligible = self.controller.now
            elif key == "dependency":
                job.after = value.removeprefix("afterany:")
            elif key == "nice":
                job.nice = int(value)
            else:
                setattr(job, {"jobname": "name", "qos": "qos", "partition": "partition"}[key], value)

    def _update_node(self, values):
        node, state = self.controller.nodes[values["nodename"]], values["state"].lower()
        if state in ("drain", "down"):
            node.flags, node.reason = node.flags | {state}, re.sub(r'^"(.*)"$', r"\1", values["reason"])
        elif not (lifted := node.flags & {"drain", "down" if state == "resume" else ""}):
            raise Failed("slurm_update error: Invalid node state specified")
        else:
            node.flags -= lifted
            node.reason = node.reason if node.flags else ""
        for job in self.controller.jobs_on(node) if state == "down" else ():
            (self.controller.requeue if job.may_requeue else self.controller.finish)(job, "NODE_FAIL")

    def _sacctmgr(self, options, words, user, stdin):
        if words[0] != "show":
            return self.accounting.change(*words)
        size = {"TimeStart": self.exists_since, "TimeEnd": "Unknown", "TRES": output.cluster_tres(self.site)}
        rows, columns = [size] if words[1] == "events" else self.accounting.rows(words[1]), words[-1][7:]
        return ["|".join(str(row.get(name, "")) for name in columns.split(",")) for row in rows]

    def _runs(self):
        return [*self.controller.past_runs, *(j for j in self.controller.jobs.values() if not j.has_ended)]

    def _sacct(self, options, words, user, stdin):
        now = self.controller.now
        since, before = (_moment(options.get(key, "uts0"), now) for key in ("starttime", "endtime"))
        for job in sorted(self._runs(), key=lambda job: int(job.id)):
            if (
                job.id in options.get("jobs", job.id).split(",")
                and options.get("user", job.user) == job.user
                and job.submit <= (before or now)
                and since <= (job.end if job.has_ended else now)
            ):
                row = output.sacct_row(job, now)
                yield options.get("delimiter", "|").join(
                    str(row[name]) for name in options["format"].split(",")
                )

    def _sshare(self, options, words, user, stdin, account="root", depth=0):
        accounting, now = self.accounting, self.controller.now
        below = accounting.accounts_below(account)
        for name in sorted(name for own, name in accounting.associations if own == account):
            runs = [
                (job, (min(job.end, now) - job.start) / 60)
                for job in self._runs()
                if job.start
                and ((job.account, job.user) == (account, name) if name else job.account in below)
            ]
            billing = int(sum(output.billing(self.site, job) * minutes for job, minutes in runs))
            gpus = int(sum(job.count * minutes for job, minutes in runs if job.kind == "gpu"))
            limit = accounting.associations[account, name].get("GrpTRESMins", "")
            yield f"{' ' * (depth + bool(name))}{account}|{name}|{limit}|billing={billing},gres/gpu={gpus}"
        for child in sorted(child for child, parent in accounting.parents.items() if parent == account):
            yield from self._sshare(options, words, user, stdin, child, depth + 1)


def _why_down(program):
    if program in ACCOUNTING_COMMANDS:
        return "Problem talking to the database: Connection refused"
    if program == "unmunge":
        return 'Failed to access "/run/munge/munge.socket.2": No such file or directory'
    return "Unable to contact slurm controller (connect failure)"


def _minutes(text):
    return int(text) if text.isdigit() else read_minutes(text)


def _megabytes(text):
    return int(text.rstrip("MG")) * (1024 if text.endswith("G") else 1)


def _moment(text, now):
    days = re.fullmatch(r"now-(\d+)days", text)
    return now - int(days[1]) * 86400 if days else int(text.removeprefix("uts"))
