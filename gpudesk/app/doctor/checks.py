"""Every check, in the order of the report, with what it needs and whose rights it has."""

from collections.abc import Iterator
from functools import partial

from gpudesk.app.doctor import (
    accounting,
    certificates,
    compute_node,
    freeipa,
    probe_job,
    services,
    slurm,
    storage,
)
from gpudesk.app.site import Site
from gpudesk.core import service_environment
from gpudesk.core.verdict import Check, not_checked
from gpudesk.runtime import hooks

PREPARE = "Run `gpudesk hub prepare`."
CHECK_MOUNTS = "Check the mounts with `findmnt`, and the file server."
CHECK_DNS = "Check this machine's DNS."


def all_checks(site: Site, user: str | None, profile: str | None) -> list[Check]:
    checks = [
        *_own_files(site),
        *_freeipa(site),
        *_slurm(site),
        *_services(site),
        *(check for checks_of in hooks.CHECKS.of(site) for check in checks_of(site)),
        *_test_job(site, user, profile),
    ]
    # A check cannot take an account that is missing.
    return [check._replace(needs=("accounts", *check.needs)) if check.service else check for check in checks]


def _own_files(site: Site) -> Iterator[Check]:
    renew = certificates.RENEW_PUBLIC
    yield Check("accounts", services.accounts, freeipa.SSSD_MEND)
    yield Check("units", partial(services.units, site), services.INSTALL)
    yield Check("secrets", partial(services.secrets, site), CHECK_MOUNTS, ("accounts",))
    yield Check("database", partial(services.own_database, site), PREPARE, service="hub")
    yield Check("portal-rights", partial(services.portal_rights, site), PREPARE, ("database",), "portal")
    yield Check("public-certificate", partial(certificates.public, site), renew, service="proxy")
    yield Check("internal-certificates", partial(certificates.internal, site), PREPARE)
    yield Check("subdomains", partial(services.subdomains, site), CHECK_DNS)


def _freeipa(site: Site) -> Iterator[Check]:
    mend = "Run `ipactl status` on the FreeIPA server, and see its web server's error log."
    for server in freeipa.servers(site):
        of_server, reached = partial(Check, server=server), (f"freeipa {server}",)
        yield of_server("freeipa", partial(freeipa.server, site, server), mend)
        yield of_server("clock", partial(freeipa.clock, server), mend, reached)
        yield of_server("hub-account", partial(freeipa.hub_account, site, server), mend, reached, "hub")
    yield Check("worker-account", partial(freeipa.worker_account, site), mend, ("freeipa",), "worker")
    yield Check("groups", partial(freeipa.groups, site), mend, ("hub-account",), "hub")
    yield Check("user-lookup", freeipa.user_lookup, freeipa.SSSD_MEND, ("groups",))
    yield Check("homes", partial(storage.homes, site), CHECK_MOUNTS, ("user-lookup",))


def _slurm(site: Site) -> Iterator[Check]:
    controller = (
        "Run `systemctl restart slurmctld` on its machine, which needs this machine's MUNGE key and time."
    )
    database = "Run `systemctl restart mariadb slurmdbd` on its machine, and see slurmdbd's log."
    munge = "Run `systemctl restart munge`. /etc/munge/munge.key must belong to munge, with mode 400."
    yield Check("slurm-commands", services.programs, CHECK_MOUNTS, service="hub")
    yield Check("munge", slurm.munge, munge, ("slurm-commands",), "hub")
    yield Check("slurmctld", slurm.controller, controller, ("munge",), "hub")
    yield Check("slurmdbd", partial(slurm.accounting, site), database, ("slurmctld",))
    for service in ("hub", "portal"):
        yield Check(
            f"{service}-view", partial(slurm.private_data, service), controller, ("slurmctld",), service
        )
    yield Check("nodes", partial(slurm.nodes, site), controller, ("slurmctld",))
    yield Check("cgroups", slurm.cgroups, slurm.CONFINE, ("slurmctld",))
    if site.slurm.parent_account:
        yield Check("parent-account", partial(accounting.parent_account, site), database, ("slurmdbd",))
    if site.slurm.makes_accounts:
        mend, needs = "See what `gpudesk policy plan` says.", ("slurmdbd", "hub-account", "database")
        yield Check("drift", partial(accounting.drift, site), mend, needs, seconds=60)


def _services(site: Site) -> Iterator[Check]:
    yield Check("sudo-rule", partial(services.sudo_rule, "hub"), services.SUDO_MEND, service="hub")
    if site.courses:
        mend = services.SUDO_MEND
        yield Check("course-jobs", partial(services.sudo_rule, "worker"), mend, ("sudo-rule",), "worker")
    yield Check("storage-helper", partial(storage.helper, site), storage.HELPER_MEND, service="worker")
    mend = f"Let every user read slurm.conf and {service_environment.FILE}. {services.FIND_SLURM}"
    needs = ("sudo-rule", "user-lookup", "slurmctld")
    yield Check("launcher", partial(services.launcher, site), mend, needs, "hub")
    yield Check("proxy", partial(services.proxy, site), services.restart("proxy"))
    yield Check("hub", partial(services.hub, site), services.restart("hub"))
    yield Check("login-page", partial(services.login_page, site), services.restart("hub"), ("proxy", "hub"))
    yield Check("portal", partial(services.portal, site), services.restart("portal"))
    yield Check("worker", partial(services.worker, site), services.restart("worker"), service="portal")


def _test_job(site: Site, user: str | None, profile: str | None) -> Iterator[Check]:
    mend = "See `squeue`, slurmctld's log, and that the user's home folder answers."
    if user is None:
        yield Check("test-job", lambda _: not_checked("Add --as USER to run a test job."), mend)
    else:
        run = partial(probe_job.run, site, user, profile)
        seconds = probe_job.QUEUE_SECONDS + probe_job.RUN_SECONDS + 60
        yield Check("test-job", run, mend, ("launcher", "database"), "hub", seconds=seconds)
    yield Check("shared-home", partial(compute_node.home, site), mend, ("test-job",))
    yield Check("node-python", partial(compute_node.python, site), mend, ("shared-home",))
    reported = ("node-python",)
    yield Check("shared-folder", partial(compute_node.shared_folder, site), CHECK_DNS, reported)
    yield Check("user-namespaces", compute_node.user_namespaces, CHECK_DNS, reported)
    if site.courses:
        yield Check("sandbox", compute_node.sandbox, CHECK_DNS, reported)
    yield Check("node-to-hub", partial(compute_node.node_to_hub, site), CHECK_DNS, (*reported, "hub"))
    yield Check("hub-to-node", compute_node.hub_to_node, CHECK_DNS, reported)
    yield Check("gpu-isolation", compute_node.gpus, CHECK_DNS, reported)
    yield Check("node-clock", compute_node.clock, CHECK_DNS, reported)
