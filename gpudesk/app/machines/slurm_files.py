"""The whole configuration of a Slurm whose controller and database run on the hub's machine."""

from collections.abc import Mapping

from gpudesk.app.site import Site
from gpudesk.core.config_files import HEADER, File, Files, assignments
from gpudesk.policy.gres_conf import gres_conf
from gpudesk.policy.job_submit import job_submit_lua
from gpudesk.policy.slurm_conf import slurm_conf

CGROUP = {
    "CgroupPlugin": "autodetect",
    "ConstrainCores": "yes",
    "ConstrainDevices": "yes",
    "ConstrainRAMSpace": "yes",
    "ConstrainSwapSpace": "yes",
}
MARIADB = """\
[mysqld]
skip-networking
innodb_buffer_pool_size = 1G
innodb_lock_wait_timeout = 900
innodb_log_file_size = 64M
# slurmdbd needs it off. An older MariaDB lacks the setting, and passes over a loose one.
loose-innodb_snapshot_isolation = OFF
"""
# Slurm's account is known by its socket's peer, so it has no password. slurmdbd would make the database,
# but MariaDB 11.8.9's client library refuses every result after a failed connect.
ACCOUNTING_DATABASE = (
    "CREATE DATABASE IF NOT EXISTS slurm_acct_db;"
    "CREATE USER IF NOT EXISTS slurm@localhost IDENTIFIED VIA unix_socket;"
    "GRANT ALL ON slurm_acct_db.* TO slurm@localhost"
)

Changes = Mapping[str, str | None]
"""Settings that replace the usual ones. None leaves one out."""


def slurm_files(
    site: Site, slurm: Changes | None = None, cgroup: Changes | None = None, gres: str | None = None
) -> Files:
    controller = site.hub.host.partition(".")[0]
    daemons = {
        # The name becomes part of the names of MariaDB's tables.
        "ClusterName": site.id.replace(".", "_").replace("-", "_"),
        "SlurmctldHost": controller,
        "SlurmUser": "slurm",
        "StateSaveLocation": "/var/spool/slurm/controller",
        "SlurmdSpoolDir": "/var/spool/slurm/%n",
        "SlurmctldPidFile": "/var/spool/slurm/controller/slurmctld.pid",
        "AccountingStorageType": "accounting_storage/slurmdbd",
        "AccountingStorageHost": controller,
        "ProctrackType": "proctrack/cgroup",
        "TaskPlugin": "task/cgroup",
        "SchedulerParameters": "batch_sched_delay=0",
        "MpiDefault": "none",
        "ReturnToService": "2",
    }
    accounting = {
        "DbdHost": controller,
        "SlurmUser": "slurm",
        "PidFile": "/var/spool/slurm/controller/slurmdbd.pid",
        "StorageType": "accounting_storage/mysql",
        "StorageHost": "localhost",
        "StorageUser": "slurm",
    }
    return {
        "/etc/slurm/slurm.conf": File(HEADER + assignments({**daemons, **(slurm or {})}) + slurm_conf(site)),
        "/etc/slurm/gres.conf": File(HEADER + (gres_conf(site) if gres is None else gres)),
        "/etc/slurm/cgroup.conf": File(HEADER + assignments({**CGROUP, **(cgroup or {})})),
        "/etc/slurm/job_submit.lua": File(job_submit_lua(site)),
        "/etc/slurm/slurmdbd.conf": File(HEADER + assignments(accounting), 0o600),
        "/etc/mysql/mariadb.conf.d/80-gpudesk.cnf": File(HEADER + MARIADB),
    }
