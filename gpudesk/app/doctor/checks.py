"""Every check, in the order of the report, with what it needs and whose rights it has."""

from collections.abc import Iterator
from functools import partial

from gpudesk.app.doctor import certificates, freeipa, services, slurm, test_job, test_job_node
from gpudesk.app.site import Site
from gpudesk.core.verdict import Check, not_checked
from gpudesk.runtime import hooks

NEEDS_A_USER = not_checked("Add --as USER to run a test job.")
DIRECTORY_MEND = "Run `ipactl status` on the FreeIPA server, and see its web server's error log."
MOUNT_MEND = "Check the mounts with `findmnt`, and the file server."


def all_checks(site: Site, user: str | None, profile: str | None) -> list[Check]:
    checks = [
        *_own_files(site),
        *_directory(site),
        *_slurm(site),
        *_services(site),
        *(check for checks_of in hooks.CHECKS.of(site) for check in checks_of(site)),
        *_test_job(site, user, profile),
    ]
    # A check cannot take an account that is missing.
    return [check._replace(needs=("accounts", *check.needs)) if check.service else check for check in checks]


def _own_files(site: Site) -> Iterator[Check]:
    prepare = "Run `gpudesk hub prepare`."
    yield Check("accounts", services.accounts, freeipa.SSSD_MEND)
    yield Check("units", partial(services.units, site), services.INSTALL)
    yield Check("secrets", partial(services.secrets, site), MOUNT_MEND, ("accounts",))
    yield Check("database", partial(services.own_database, site), prepare, service="hub")
    yield Check("portal-rights", partial(services.portal_rights, site), prepare, ("database",), "portal")
    yield Check(
        "public-certificate", partial(certificates.public, site), certificates.RENEW_PUBLIC, service="proxy"
    )
    yield Check("internal-certificates", partial(certificates.internal, site), prepare)
    yield Check("subdomains", partial(services.subdomains, site), "Check this machine's DNS.")


def _directory(site: Site) -> Iterator[Check]:
    for server in freeipa.servers(site):
        of_server = partial(Check, mend=DIRECTORY_MEND, server=server)
        reached = (f"freeipa {server}",)
        yield of_server("freeipa", partial(freeipa.server, site, server))
        yield of_server("clock", partial(freeipa.clock, server), needs=reached)
        yield of_server(
            "hub-account", partial(freeipa.hub_account, site, server), needs=reached, service="hub"
        )
    yield Check(
        "worker-account", partial(freeipa.worker_account, site), DIRECTORY_MEND, ("freeipa",), "worker"
    )
    yield Check("groups", partial(freeipa.groups, site), DIRECTORY_MEND, ("hub-account",), "hub")
    yield Check("user-lookup", freeipa.user_lookup, freeipa.SSSD_MEND, ("groups",))
    yield Check("homes", partial(services.homes, site), MOUNT_MEND, ("user-lookup",))


def _slurm(site: Site) -> Iterator[Check]:
    controller = (
        "Run `systemctl restart slurmctld` on its machine, which needs this machine's MUNGE key and time."
    )
    accounting = "Run `systemctl restart mariadb slurmdbd` on its machine, and see slurmdbd's log."
    munge = "Run `systemctl restart munge`. /etc/munge/munge.key must belong to munge, with mode 400."
    yield Check("munge", slurm.munge, munge, service="hub")
    yield Check("slurmctld", slurm.controller, controller, ("munge",), "hub")
    yield Check("slurmdbd", partial(slurm.accounting, site), accounting, ("slurmctld",))
    yield Check("nodes", partial(slurm.nodes, site), controller, ("slurmctld",), "hub")
    yield Check("cgroups", slurm.cgroups, slurm.CONFINE, ("slurmctld",))
    if not site.slurm.has_own_accounts:
        needs = ("slurmdbd", "hub-account", "database")
        yield Check(
            "drift", partial(slurm.drift, site), "See what `gpudesk policy plan` says.", needs, seconds=60
        )


def _services(site: Site) -> Iterator[Check]:
    yield Check("sudo-rule", services.hub_sudo, services.SUDO_MEND, service="hub")
    if site.projects or site.courses or site.storage.quotas or site.data_sets():
        helper = "Check /etc/gpudesk/site.toml and, with a file server, that SSH reaches it."
        yield Check("storage-helper", services.storage_helper, helper, service="worker")
    path = "Put the folder of Slurm's commands on sudo's secure_path, and let every user read slurm.conf."
    yield Check(
        "launcher", partial(services.launcher, site), path, ("sudo-rule", "user-lookup", "slurmctld"), "hub"
    )
    yield Check("proxy", partial(services.proxy, site), services.start("proxy"))
    yield Check("hub", partial(services.hub, site), services.start("hub"))
    yield Check("portal", partial(services.portal, site), services.start("portal"))
    yield Check("worker", services.worker, services.start("worker"), ("accounts",))


def _test_job(site: Site, user: str | None, profile: str | None) -> Iterator[Check]:
    mend = "See `squeue`, slurmctld's log, and that the user's home folder answers."
    if user is None:
        yield Check("test-job", lambda _: NEEDS_A_USER, mend)
    else:
        seconds = test_job.QUEUE_SECONDS + test_job.RUN_SECONDS + 60
        yield Check(
            "test-job",
            partial(test_job.run, site, user, profile),
            mend,
            ("launcher", "database"),
            "hub",
            seconds=seconds,
        )
    yield Check("shared-home", partial(test_job_node.home, site), mend, ("test-job",))
    yield Check("node-python", partial(test_job_node.python, site), mend, ("shared-home",))
    for name, how, needs in [
        ("shared-folder", test_job_node.shared_folder, ()),
        ("node-to-hub", test_job_node.way_to_hub, ("hub",)),
        ("hub-to-node", test_job_node.way_from_hub, ()),
        ("gpu-isolation", test_job_node.gpus, ()),
        ("node-clock", test_job_node.clock, ()),
    ]:
        yield Check(
            name,
            partial(test_job_node.judge, how, site),
            "Check this machine's DNS.",
            ("node-python", *needs),
        )
