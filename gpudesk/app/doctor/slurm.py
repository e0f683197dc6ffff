"""Checks MUNGE and Slurm, and that they are as the site file says."""

from collections.abc import AsyncIterator, Iterator, Mapping

from gpudesk.adapters.slurm import control, diagnosis
from gpudesk.adapters.slurm.command import Slurm
from gpudesk.adapters.slurm.node_details import node_details
from gpudesk.adapters.slurm.nodes import Node
from gpudesk.adapters.slurm.private_data import hidden_from_me
from gpudesk.adapters.slurm.reader import reader_for
from gpudesk.app.site import Site
from gpudesk.core.deployment import account_of
from gpudesk.core.errors import Refusal
from gpudesk.core.names import DRAIN_REASON
from gpudesk.core.verdict import Evidence, Verdict, failed, ok, some, summed_up, warning
from gpudesk.runtime.slurm_checks import AGREE, give_admin_level, unresolved

CONFINE = (
    "Set ProctrackType=proctrack/cgroup and TaskPlugin=task/cgroup in slurm.conf and ConstrainDevices=yes "
    "in cgroup.conf, on every machine, and restart Slurm."
)

LOST_WITHOUT = {
    "jobs": "others' jobs, and so places in the queue",
    "nodes": "the nodes, and so which GPUs are free",
    "partitions": "the partitions' limits",
    "reservations": "reservations",
    "usage": "the GPU hours that Slurm itself counts",
    "accounts": "people's limits",
    "users": "people's limits",
}


async def munge(_: Evidence) -> Verdict:
    await diagnosis.try_munge(Slurm())
    return ok("It makes and accepts credentials.")


async def controller(_: Evidence) -> Verdict:
    """Its evidence is Slurm's configuration."""
    await diagnosis.ping_controller(Slurm())
    settings = await control.configuration(Slurm())
    return ok(f"Slurm {settings['SLURM_VERSION']} runs the cluster {settings['ClusterName']}.", settings)


async def accounting(site: Site, evidence: Evidence) -> AsyncIterator[Verdict]:
    settings, keeps_accounts = evidence["slurmctld"], not site.slurm.has_own_accounts
    if "slurmdbd" not in settings.get("AccountingStorageType", ""):
        yield (failed if site.slurm.makes_accounts else warning)(
            "Slurm keeps no accounting, so there are no limits and no usage reports.",
            "Set up slurmdbd, and AccountingStorageType=accounting_storage/slurmdbd in slurm.conf.",
        )
        return
    if (cluster := settings["ClusterName"]) not in await diagnosis.clusters_in_accounting(Slurm()):
        raise Refusal(f"It does not know the cluster {cluster}.", f"Run `sacctmgr add cluster {cluster}`.")
    worker = account_of("worker")
    level = await diagnosis.admin_level(Slurm(), worker)
    if keeps_accounts and level != "Administrator":
        mend = give_admin_level(worker, "admin", cluster)
        yield failed(f"{worker} is no Slurm administrator, so it cannot add people.", mend)
    elif level == "None":
        lost = "extend notebooks or book labs" if site.courses else "extend notebooks"
        yield warning(f"{worker} may not {lost}.", give_admin_level(worker, "operator", cluster))
    yield ok("It answers, and the worker has its rights there.")


async def private_data(service: str, evidence: Evidence) -> Verdict:
    """Runs as the service, since only the controller knows whom it takes for an operator."""
    account, settings = account_of(service), evidence["slurmctld"]
    if not (hidden := await hidden_from_me(Slurm(), settings)):
        return ok(f"Slurm hides nothing from {account}.")
    lost = dict.fromkeys(LOST_WITHOUT[kind] for kind in sorted(hidden))
    return warning(
        f"PrivateData={settings['PrivateData']} hides from {account}: {'; '.join(lost)}. Notebooks start all the same.",
        f"{give_admin_level(account, 'operator', settings['ClusterName'])} It needs the same uid on Slurm's machines.",
    )


async def nodes(site: Site, _: Evidence) -> Verdict:
    actual = {node.name: node for node in await reader_for(Slurm(), site.slurm.reader).nodes()}
    if site.has_gpus_outside_slurm:
        # The pool's own drain is no fault.
        for name, details in (await node_details(Slurm())).items():
            if name in actual and details.reason.startswith(DRAIN_REASON):
                actual[name] = actual[name]._replace(states=actual[name].states - {"drain"})
    # A node that is switched off may have no address yet.
    switched_on = [
        name for name in site.nodes if name in actual and "powered_down" not in actual[name].states
    ]
    return summed_up(
        [*node_differences(site, actual), *unresolved(switched_on)],
        ok(f"Slurm has the site file's {len(site.nodes)} nodes, with their GPUs and partitions, in service."),
    )


def node_differences(site: Site, actual: Mapping[str, Node]) -> Iterator[Verdict]:
    if missing := site.nodes.keys() - actual.keys():
        yield failed(f"Slurm lacks the nodes {some(missing)}.", AGREE)
    present = [actual[name] for name in site.nodes if name in actual]
    if other_gpus := [
        f"{node.name} has {node.gpus(site.gres_type(model))} x {model} and not {count}"
        for node in present
        for model, count in site.nodes[node.name].gpus.items()
        if node.gpus(site.gres_type(model)) != count
    ]:
        yield failed(f"In Slurm, {some(other_gpus)}.", AGREE)
    if elsewhere := [
        f"{node.name} is not in the partition {name}"
        for name, partition in site.partitions.items()
        for node in present
        if node.name in partition.nodes and name not in node.partitions
    ]:
        yield failed(f"In Slurm, {some(elsewhere)}.", AGREE)
    if out := [node.name for node in present if not node.in_service]:
        yield (failed if len(out) == len(present) else warning)(
            f"Out of service: {some(out)}.",
            "`sinfo --list-reasons` says why. Check slurmd, the MUNGE key and the clock there, "
            "then run `scontrol update nodename=NODE state=resume`.",
        )


def confines_devices(settings: Mapping[str, str]) -> bool:
    return "cgroup" in settings.get("TaskPlugin", "") and settings.get("ConstrainDevices") == "yes"


def cgroups(evidence: Evidence) -> Verdict:
    if confines_devices(evidence["slurmctld"]):
        return ok("Slurm is set to keep each job to its own GPUs.")
    return warning("Slurm does not confine devices, so any job can use every GPU of its node.", CONFINE)
