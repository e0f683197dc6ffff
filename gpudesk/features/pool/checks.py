"""Checks that the fabric lets the worker in, and has what the site file registers."""

from collections.abc import Iterator
from functools import partial
from urllib.parse import urlsplit

from gpudesk.adapters.slurm import diagnosis
from gpudesk.adapters.slurm.command import Slurm
from gpudesk.core.deployment import account_of
from gpudesk.core.verdict import Check, Evidence, Verdict, failed, ok, some, summed_up, warning
from gpudesk.features.pool.expether import expether_of
from gpudesk.features.pool.fabric import Topology
from gpudesk.features.pool.settings import Pool, PoolSite
from gpudesk.runtime.slurm_checks import give_admin_level

MEND = "Check ExpEther Manager, and the network between it and this machine."


async def check_fabric(pool: Pool, _: Evidence) -> Verdict:
    topology = await expether_of(pool).topology()
    fine = ok(f"It lets the worker in, and has the pool's {len(pool.gpus)} GPUs and {len(pool.hosts)} hosts.")
    return summed_up(differences(pool, topology), fine)


def differences(pool: Pool, topology: Topology) -> Iterator[Verdict]:
    gpus = {name: topology.devices.get(gpu.device) for name, gpu in pool.gpus.items()}
    hosts = {name: topology.hosts.get(device) for device, name in pool.hosts.items()}
    compare = "Compare their ids in [pool] with ExpEther Manager's list."
    if missing := [name for name, gpu in gpus.items() if not gpu]:
        yield failed(f"The fabric lacks the GPUs {some(missing)}.", compare)
    # A researcher may have unplugged theirs.
    if missing := [name for name, host in hosts.items() if not host]:
        yield warning(f"The fabric lacks the hosts {some(missing)}.", compare)
    found = [*gpus.items(), *hosts.items()]
    if not_ready := [f"{name} ({each.problem})" for name, each in found if each and each.problem]:
        yield warning(f"Not ready: {some(not_ready)}.", "Check their power, cables and groups.")
    servers = [server.device for server in pool.servers.values()]
    if misplaced := [
        name
        for name, gpu in gpus.items()
        if gpu and gpu.host not in (None, pool.nodes.get(pool.gpus[name].node or ""), *servers)
    ]:
        mend = "Detach them in ExpEther Manager, or take them out of [pool.gpus]."
        yield warning(f"On a host that the site file does not give them: {some(misplaced)}.", mend)
    address = urlsplit(pool.url)
    if address.scheme == "http" and address.hostname not in ("localhost", "127.0.0.1"):
        mend = "Use https in pool.url, or keep the fabric's manager on a private network."
        yield warning("The fabric's password crosses the network unencrypted.", mend)


def checks(site: PoolSite) -> Iterator[Check]:
    if site.pool:
        yield Check("pool", partial(check_fabric, site.pool), MEND, service="worker")
    if site.pool and site.pool.nodes and site.slurm.has_own_accounts:
        yield Check("pool-drain", may_drain, "See slurmdbd's log.", ("slurmdbd",))


async def may_drain(evidence: Evidence) -> Verdict:
    if await diagnosis.admin_level(Slurm(), worker := account_of("worker")) != "Administrator":
        mend = give_admin_level(worker, "admin", evidence["slurmctld"]["ClusterName"])
        return failed(f"{worker} may not drain nodes for the GPU pool.", mend)
    return ok("The worker may drain the pool's nodes.")
