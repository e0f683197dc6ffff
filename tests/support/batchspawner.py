"""A hub with stock batchspawner, in the place of gpudesk's."""

from contextlib import contextmanager
from pathlib import Path

from gpudesk_trial.layout import inside
from support.waiting import until

OWN_SERVICES = ("hub", "portal", "proxy")
HUB_PORT = 8181
FOLDER = "/var/lib/gpudesk/hub/baseline"
SUDO = "gpudesk-hub ALL=(ALL, !root) NOPASSWD:SETENV: /usr/bin/sbatch, /usr/bin/squeue, /usr/bin/scancel\n"


@contextmanager
def batchspawner(hub, users, tuned=False, signs_in=False):
    trial = hub.trial
    unit = (
        inside("/etc/systemd/system/gpudesk-hub.service").read_text().replace("jupyterhub_config", "baseline")
    )
    unit += f"[Service]\nX_ListensOn=:{HUB_PORT}\nEnvironment=TUNED={'1' * tuned}\nEnvironment=PAM={'1' * signs_in}\n"
    config = Path(__file__).with_name("batchspawner_config.py").read_text()
    trial.run("systemctl", "stop", *OWN_SERVICES)
    trial.run("sh", "-c", f"rm -rf {FOLDER}; mkdir {FOLDER}", user="gpudesk-hub")
    try:
        with (
            trial.file("/etc/systemd/system/baseline.service", unit),
            trial.file("/etc/gpudesk/baseline.py", f"{config}c.JupyterHub.hub_port = {HUB_PORT}\n"),
            trial.file("/etc/sudoers.d/baseline", SUDO, 0o440),
        ):
            trial.run("systemctl", "start", "baseline")
            until(lambda: hub.api("POST", "users", json={"usernames": users}).ok)
            yield
    finally:
        trial.run(
            "sh", "-c", f"systemctl stop baseline; rm -rf {FOLDER} /home/*/jupyterhub_slurmspawner_*.log"
        )
        trial.cancel_every_job()
        trial.run("systemctl", "start", *reversed(OWN_SERVICES))
