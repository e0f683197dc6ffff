"""`doctor --gpu`: one test job for each GPU model, and one for each model's shares."""

import os
import sys
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from gpudesk.adapters.freeipa.people import People
from gpudesk.adapters.slurm.job_request import Resources
from gpudesk.app.doctor import compute_node, freeipa, gpu_report, probe_job
from gpudesk.app.doctor.gpu_report import Report
from gpudesk.app.site import Site
from gpudesk.core.errors import Refusal
from gpudesk.core.verdict import Check, Evidence, Verdict, failed, not_checked
from gpudesk.policy.choice import choose
from gpudesk.policy.offers import SHORTEST_MINUTES

# PyTorch is slow to import over NFS.
RUN_SECONDS = 240
MOST_PEOPLE = 50
# Read now, since a check gets its service's environment.
CALLER = os.environ.get("SUDO_USER")


class Target(NamedTuple):
    model: str
    share: bool

    def __str__(self) -> str:
        return f"{self.model} share" if self.share else self.model


def checks(site: Site, user: str | None, python: str) -> Iterator[Check]:
    mend = "See `squeue`, slurmctld's log, and `nvidia-smi` on the node."
    seconds = probe_job.QUEUE_SECONDS + RUN_SECONDS + 60
    targets = dict.fromkeys(Target(each.gpu, each.share) for each in site.profiles.values() if each.gpu)
    if not targets:
        yield Check("gpu-job", lambda _: not_checked("No profile in Slurm has a GPU."), mend)
    # One at a time, since a person may be allowed just one.
    previous = "test-job"
    for target in targets:
        of_target = partial(Check, mend=mend, server=str(target))
        run = partial(_run, site, target, user, python)
        needs = ("launcher", "database")
        job = of_target("gpu-job", run, needs=needs, service="hub", seconds=seconds, after=previous)
        yield job
        previous = job.key
        for name in ("gpu-model", "gpu-isolation", "gpu-readings", "gpu-share", "gpu-tensor"):
            yield of_target(name, partial(_judge, site, target, name), needs=(job.key,))


async def _run(site: Site, target: Target, name: str | None, python: str, evidence: Evidence) -> Verdict:
    """Its evidence is a Run with a Report, unless the job did not start."""
    if not (found := await _someone_with(site, target, name, evidence)):
        who = f"{name} may not" if name else "Nobody who was tried may"
        return not_checked(f"{who} use it. Add --as with someone who may.")
    program = gpu_report.command(site.notebook.python or sys.executable, python, in_job=True)
    verdict = await probe_job.run_program(site, *found, program, RUN_SECONDS)
    if verdict.evidence and not (report := gpu_report.read_report(verdict.evidence.log)).checked:
        return failed(f"{verdict.message} The panel would say: {report.problem}", gpu_report.DRIVER)
    return verdict


async def _someone_with(
    site: Site, target: Target, name: str | None, evidence: Evidence
) -> tuple[str, Resources] | None:
    for each in [name] if name else await _candidates(site, target, evidence):
        try:
            user, offers = await probe_job.offers_of(site, each, evidence)
        except Refusal:
            if name:
                raise
            continue
        for offer in offers.values():
            if (offer.profile.gpu, offer.profile.share) == target:
                options = {"profile": offer.name, "hours": SHORTEST_MINUTES / 60}
                return user, choose(site, offers, options, {}).resources
    return None


async def _candidates(site: Site, target: Target, evidence: Evidence) -> list[str]:
    """The job counts as theirs, so whoever runs this comes first, and then the hub's admins."""
    groups_of = await People(freeipa.working_server(site, evidence)).groups_of_members(site.login_groups)
    profiles = {name for name, each in site.profiles.items() if (each.gpu, each.share) == target}
    allowed = [
        user
        for user, groups in groups_of.items()
        if (group := site.group_of(groups)) and profiles.intersection(site.groups[group].profiles)
    ]
    allowed.sort(key=lambda user: (user != CALLER, not site.is_admin(groups_of[user]), user))
    return allowed[:MOST_PEOPLE]


def _judge(site: Site, target: Target, name: str, evidence: Evidence) -> Verdict:
    if not (started := evidence[f"gpu-job {target}"]):
        return not_checked("Its job did not start.")
    run = probe_job.Run(*started)
    report: Report = gpu_report.read_report(run.log)
    if name == "gpu-model":
        return gpu_report.model(target.model, site.gpus[target.model], run.node, report.checked[0])
    if name == "gpu-isolation":
        # The slices of one GPU have one device file.
        opened = report.open_gpus + ["another slice"] * (report.listed - len(report.open_gpus))
        return compute_node.isolation(run, opened, max(report.gpus, len(opened)), evidence)
    return Verdict(*report.checked[0].verdicts[name])
