"""Checks a compute node, by what the probe found there."""

import socket

from pydantic import BaseModel, ValidationError

from gpudesk.app.doctor import probe, slurm
from gpudesk.app.doctor.expiry_and_skew import clock_skew
from gpudesk.app.doctor.probe_job import EPHEMERAL_PORTS, Run
from gpudesk.app.site import Site
from gpudesk.core.verdict import Evidence, Verdict, failed, not_checked, ok, some, warning


class Report(BaseModel):
    """It comes through a file of the user's."""

    closed_ports: dict[int, str]
    hub: probe.HubGreeting | None
    is_called: bool | None
    gpus: int
    open_gpus: list[str]
    lacks: list[str]
    sees_shared: bool
    has_user_namespaces: bool = True
    has_sandbox: bool = True


def home(site: Site, evidence: Evidence) -> Verdict:
    if not evidence["test-job"]:
        return not_checked("The test job did not start.")
    run = Run(*evidence["test-job"])
    if not run.log:
        return failed(
            f"The log of job {run.job_id} ({run.ending}) is not in the user's home folder on this machine.",
            f"Mount the same {site.storage.homes} on {run.node} and here, and not with sec=krb5: jobs have no "
            "Kerberos ticket. If it is so, see slurmd's log there.",
        )
    return ok(f"What the job wrote into its home folder on {run.node} is here too.")


def python(site: Site, evidence: Evidence) -> Verdict:
    """Its evidence is the Report."""
    run = Run(*evidence["test-job"])
    mend = (
        f"Install this version of gpudesk on {run.node}, at the path that it has here or that notebook.python "
        "names, readable for everyone. The user's ~/.bash_profile must not end or hold up a job."
    )
    try:
        report = Report.model_validate_json(run.log.rpartition(probe.MARK)[2].partition("\n")[0])
    except ValidationError:
        log_end = " | ".join(run.log.splitlines()[-3:])[-400:]
        return failed(f"Job {run.job_id} ({run.ending}) made no report. Its log ends: {log_end}", mend)
    if report.lacks:
        return failed(f"The Python on {run.node} lacks {some(report.lacks)}.", mend)
    return ok(f"The Python on {run.node} has gpudesk and JupyterLab.", report.model_dump())


def _found(evidence: Evidence) -> tuple[Run, Report]:
    return Run(*evidence["test-job"]), Report(**evidence["node-python"])


def shared_folder(site: Site, evidence: Evidence) -> Verdict:
    run, report = _found(evidence)
    folder = site.storage.shared
    if not run.shared:
        return not_checked(f"This machine has nothing in {folder} to look for.")
    if not report.sees_shared:
        mend = f"Mount the same {folder} on {run.node} and here."
        return failed(f"{run.node} does not have {run.shared}.", mend)
    return ok(f"{run.node} has {folder}.")


def user_namespaces(evidence: Evidence) -> Verdict:
    run, report = _found(evidence)
    if report.has_user_namespaces:
        return ok(f"{run.node} allows the user namespaces that data sets and images need.")
    # Whatever the site file lists: an instructor or an admin can add a data set at any time.
    return warning(
        f"{run.node} refuses user namespaces, so a kernel with a data set does not start there.",
        "On every node, set kernel.apparmor_restrict_unprivileged_userns=0 (Ubuntu) "
        "and user.max_user_namespaces above 0, in /etc/sysctl.d.",
    )


def sandbox(evidence: Evidence) -> Verdict:
    run, report = _found(evidence)
    if report.has_sandbox:
        return ok(f"{run.node} can run the autograder's sandbox.")
    return warning(
        f"bubblewrap is missing or does not work on {run.node}, so the autograder fails there.",
        "Install the package bubblewrap on every node. It needs user namespaces, and nothing mounted over /proc.",
    )


def node_to_hub(site: Site, evidence: Evidence) -> Verdict:
    run, report = _found(evidence)
    hub, node = site.hub, run.node
    # A portal that is down is not the network's fault.
    closed = {
        port: why
        for port, why in report.closed_ports.items()
        if port != hub.portal_port or "portal" in evidence
    }
    if closed or not report.hub:
        ports = some([f"port {port} ({why})" for port, why in closed.items()])
        return failed(
            f"{node} does not reach {hub.host} on {ports}.",
            f"Make {hub.host} resolve to this machine on {node}, "
            f"and let the nodes through the firewall on ports {hub.api_port} to {hub.portal_port}.",
        )
    if report.hub.fingerprint != evidence["hub"]:
        return failed(
            f"From {node}, something other than this hub answers at {hub.host}:{hub.enrolment_port}.",
            f"Make {hub.host} resolve to this machine on {node}.",
        )
    if (source := report.hub.own_address) not in {each[4][0] for each in socket.getaddrinfo(node, None)}:
        return failed(
            f"{node} calls from {source}, which is not the address of its name here, so the hub would refuse it.",
            f"Set hub.host to this machine's name on the nodes' network, or make {node} resolve to {source} here.",
        )
    return ok(f"{node} reaches the hub, from the address that its name has here.")


def hub_to_node(evidence: Evidence) -> Verdict:
    run, report = _found(evidence)
    if report.is_called is None:
        return not_checked(f"The port that was picked on {run.node} was taken. Run this again.")
    if not report.is_called:
        return failed(
            f"This machine does not reach the job's port on {run.node}.",
            f"Let it through the node's firewall on ports {EPHEMERAL_PORTS[0]} to {EPHEMERAL_PORTS[-1]}.",
        )
    return ok(f"This machine reaches a job's port on {run.node}.")


def gpus(evidence: Evidence) -> Verdict:
    run, report = _found(evidence)
    return isolation(run, report.open_gpus, report.gpus, evidence)


def isolation(run: Run, opened: list[str], in_all: int, evidence: Evidence) -> Verdict:
    found = f"A job with {run.gpus} GPU can open {len(opened)} of the {in_all} on {run.node}"
    if len(opened) < run.gpus:
        return failed(f"{found}.", "Check `nvidia-smi` there, and that gres.conf names its device files.")
    if len(opened) == run.gpus:
        return ok(f"{found}.")
    if not slurm.confines_devices(evidence["slurmctld"]):
        return warning(f"{found}.", slurm.CONFINE)
    return failed(
        f"{found}: {some(opened)}.",
        f"Name each GPU's file in gres.conf, give {run.node} this machine's cgroup.conf, and restart its slurmd.",
    )


def clock(evidence: Evidence) -> Verdict:
    run, report = _found(evidence)
    if not report.hub:
        return not_checked("The job did not reach the hub, which tells it the time.")
    return clock_skew(run.node, report.hub.seconds_ahead)
