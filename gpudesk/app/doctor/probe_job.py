"""Runs the probe as a test job, just as the hub runs a notebook: same offer, sudo rule, launcher and script."""

import asyncio
import contextlib
import json
import os
import random
import shlex
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gpudesk.adapters.freeipa.people import People
from gpudesk.adapters.slurm.command import NoAnswer, Slurm
from gpudesk.adapters.slurm.existing_accounts import read_existing_limits
from gpudesk.adapters.slurm.job_request import JobRequest, Resources, Startup
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.launcher_client import LauncherClient, Submitted
from gpudesk.adapters.slurm.pending_reasons import explain
from gpudesk.adapters.slurm.tag import Tag
from gpudesk.adapters.unix_accounts import UnixAccounts
from gpudesk.app.doctor import freeipa, probe
from gpudesk.app.site import Site
from gpudesk.core import database
from gpudesk.core.errors import Refusal
from gpudesk.core.verdict import Evidence, Verdict, failed, ok, warning
from gpudesk.policy.choice import choose
from gpudesk.policy.offers import SHORTEST_MINUTES, Offer, offers_for
from gpudesk.runtime.homes import ensure_home
from gpudesk.runtime.records import read_records

QUEUE_SECONDS = 60
RUN_SECONDS = 60
# Where Linux puts a notebook's server.
EPHEMERAL_PORTS = range(32768, 61000)


class Run(NamedTuple):
    job_id: str
    node: str
    ending: str
    gpus: int
    log: str
    """Its end, as this machine sees it."""
    shared: str
    """A path in the shared folder that the job looked for."""


async def run(site: Site, name: str, profile: str | None, evidence: Evidence) -> Verdict:
    """Its evidence is a Run, unless the job did not start."""
    user, resources = await _resources(site, name, profile, evidence)
    port, shared = random.choice(EPHEMERAL_PORTS), _path_in_shared_folder(site)
    return await run_program(site, user, resources, _probe(site, port, shared), RUN_SECONDS, port, shared)


async def run_program(
    site: Site,
    user: str,
    resources: Resources,
    program: list[str],
    seconds: float,
    port: int = 0,
    shared: str = "",
) -> Verdict:
    with _as_told_to(user):
        await ensure_home(site, UnixAccounts(), user)
    # It takes the script's place before Jupyter would start. Its first word shows that the home is shared.
    prologue = f'echo started; rm -r "$GPUDESK_JOB_FOLDER"; exec {shlex.join(program)}'
    # Under another hub's name, or the hub would cancel it as a notebook that nobody owns.
    tag = Tag(f"{site.id}.doctor", "notebook", os.urandom(8).hex())
    launcher = LauncherClient(Slurm())
    request = JobRequest(tag, resources, Startup(program[0], "", "", prologue))
    submitting = asyncio.create_task(_submit(launcher, user, request))
    try:
        # After Ctrl-C too, its id is needed to cancel it.
        job_id, home_is_full = await asyncio.shield(submitting)
        if home_is_full:
            raise Refusal(
                f"The home folder of {user} is full, so the job has nowhere to report.",
                "Make room there, or name another user.",
            )
        job = await _wait_for_end(launcher, user, tag, job_id, port, seconds)
    finally:
        with contextlib.suppress(Refusal):
            await launcher.cancel(user, (await submitting).job_id)
    if job.is_waiting:
        return not_started(job)
    log = (await launcher.inspect(user, tag, job_id)).log
    ending = f"{job.state}, exit code {job.exit_code}:{job.signal}"
    return ok(
        f"Job {job_id} of {user} was started on {job.node}, with {resources.gpus} GPU.",
        Run(job_id, job.node, ending, resources.gpus, log, shared),
    )


async def _submit(launcher: LauncherClient, user: str, request: JobRequest) -> Submitted:
    with _as_told_to(user):
        return await launcher.submit(user, request)


@contextlib.contextmanager
def _as_told_to(user: str) -> Iterator[None]:
    try:
        yield
    except NoAnswer:
        raise
    except Refusal as refusal:
        raise Refusal(f"{user} would be told: {refusal}", "Mend that, and run this again.") from None


async def offers_of(site: Site, name: str, evidence: Evidence) -> tuple[str, dict[str, Offer]]:
    """With their true name. Someone without any is refused."""
    people = People(freeipa.working_server(site, evidence))
    person = await people.get(await people.true_name(name))
    if person is None:
        raise Refusal(f"FreeIPA has no user {name[:80]}.", "Check the spelling.")
    if not person.is_active:
        raise Refusal(f"The account {person.name} is disabled or has expired.", "Name another user.")
    records = await database.transact(database.connect(site), read_records, site)
    limits = await read_existing_limits(Slurm()) if site.slurm.has_own_accounts else None
    offers = offers_for(site, person.groups, records, person.name, limits)
    if not offers and site.group_of(person.groups):
        raise Refusal(
            f"Slurm lets {person.name} use none of their group's profiles.",
            f"`gpudesk policy explain {person.name}` says why.",
        )
    if not offers:
        raise Refusal(
            f"{person.name} is in no group that may start a notebook.",
            f"Name a member of {', '.join(site.groups)}.",
        )
    return person.name, offers


async def _resources(site: Site, name: str, profile: str | None, evidence: Evidence) -> tuple[str, Resources]:
    user, offers = await offers_of(site, name, evidence)
    if profile and profile not in offers:
        raise Refusal(f'{user} has no profile "{profile[:80]}".', f"Choose from: {', '.join(offers)}.")
    with_gpu = (offer.name for offer in offers.values() if offer.profile.gpu)
    options = {"profile": profile or next(with_gpu, next(iter(offers))), "hours": SHORTEST_MINUTES / 60}
    return user, choose(site, offers, options, {}).resources


def _path_in_shared_folder(site: Site) -> str:
    """An empty mount point would pass for the folder itself."""
    with contextlib.suppress(OSError):
        return str(min(Path(site.storage.shared).glob("[!.]*"), default=""))
    return ""


def _probe(site: Site, port: int, shared: str) -> list[str]:
    python, hub = site.notebook.python or sys.executable, site.hub
    arguments = {
        "host": hub.host,
        "enrolment_port": hub.enrolment_port,
        "other_ports": [hub.api_port, hub.portal_port],
        "own_port": port,
        "shared": shared,
    }
    return [python, "-I", "-m", probe.__name__, json.dumps(arguments)]


async def _wait_for_end(
    launcher: LauncherClient, user: str, tag: Tag, job_id: str, port: int, seconds: float
) -> Job:
    """Until it has ended or is out of time. Once it runs, it is called on its port, if it has one."""
    deadline, has_started, is_reached = time.monotonic() + QUEUE_SECONDS, False, not port
    while True:
        # By its tag: with the id, the launcher would look for the log, and NFS would remember that there is none.
        jobs = (await launcher.inspect(user, tag, job_id="")).jobs
        if not jobs:
            raise Refusal(f"Slurm took job {job_id}, and no longer has it.", f"See `sacct --jobs={job_id}`.")
        job = jobs[0]
        if job.has_ended and not job.node:
            raise Refusal(f"Job {job_id} ended as {job.state} before it started.", "See slurmctld's log.")
        if job.state == "RUNNING" and not has_started:
            deadline, has_started = time.monotonic() + seconds, True
        if job.has_ended or time.monotonic() > deadline:
            return job
        if has_started and not is_reached:
            with contextlib.suppress(OSError):
                async with asyncio.timeout(1):
                    (await asyncio.open_connection(job.node, port))[1].close()
                is_reached = True
        await asyncio.sleep(0.5)


def not_started(job: Job) -> Verdict:
    """A busy cluster is no fault. A job that would never start is one."""
    reason = explain(job.reason)
    message = f"Job {job.id} had not started after {QUEUE_SECONDS} s, and was cancelled. Slurm's reason: {job.reason}."
    if reason.in_line or job.reason.startswith(("QOSMax", "AssocGrp", "AssocMaxJobs")):
        return warning(
            message, "Try again later, name another user, or add --profile with one that has no GPU."
        )
    return failed(message, "See slurmctld's log, and slurmd's on the node.")
