"""The cloud provider, and Slurm's cloud nodes."""

from collections.abc import Iterator
from functools import partial

from gpudesk.adapters.slurm import control
from gpudesk.adapters.slurm.command import Slurm
from gpudesk.adapters.slurm.reader import reader_for
from gpudesk.core import database, deployment
from gpudesk.core.verdict import Check, Evidence, Verdict, failed, ok, some, summed_up, warning
from gpudesk.features.cloud import store
from gpudesk.features.cloud.providers import provider_for
from gpudesk.features.cloud.settings import CloudSite
from gpudesk.features.cloud.wait_policy import WaitPolicy
from gpudesk.runtime.slurm_checks import AGREE, unresolved

MEND = "Try the provider's commands, or its key, as the worker's account."


async def check_cloud(site: CloudSite, _: Evidence) -> Verdict:
    assert site.burst
    problems, policy = [], WaitPolicy(site.burst)
    nodes = await reader_for(Slurm(), site.slurm.reader).nodes()
    if missing := site.burst.nodes.keys() - {node.name for node in nodes}:
        problems.append(failed(f"Slurm lacks the cloud nodes {some(missing)}.", AGREE))
    if (await control.configuration(Slurm())).get("SuspendProgram") != deployment.CLOUD_STOP:
        problems.append(warning("While the worker is down, nothing stops an idle instance.", AGREE))
    problems += unresolved(site.burst.nodes)
    provider = provider_for(site)
    running = await provider.running()
    await provider.check()
    if strays := running - (await database.transact(database.connect(site), store.open_rentals)).keys():
        mend = "Start the worker, which stops those of the site's nodes. Stop any others yourself."
        problems.append(warning(f"These instances are not in gpudesk's records: {some(strays)}.", mend))
    policy.refresh()
    if problem := policy.summary.problem:
        problems.append(warning("Jobs go after burst.after_minutes, and not by the policy.", problem))
    return summed_up(problems, ok(f"The provider answers. Instances running: {some(running) or 'none'}."))


def checks(site: CloudSite) -> Iterator[Check]:
    if site.burst:
        yield Check("cloud", partial(check_cloud, site), MEND, ("slurmctld", "database"), "worker")
