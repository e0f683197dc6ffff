"""The trial as a whole: up, down, reset, destroy."""

import contextlib
import fcntl
import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from typing import Any

from gpudesk.app.site import Site
from gpudesk.core import deployment
from gpudesk.core.errors import Refusal
from gpudesk.policy.offers import offers_for
from gpudesk.policy.qos import partition_qos
from gpudesk_trial import (
    cgroups,
    cloud,
    configuration,
    containers,
    example_data,
    foreign,
    freeipa,
    gpus,
    image,
    kubernetes,
    machines,
    people,
    pool,
    port_forward,
    product,
    services,
    volume,
    wheels,
)
from gpudesk_trial.foreign import guide, layers
from gpudesk_trial.foreign import slurm as foreign_slurm
from gpudesk_trial.layout import DATA, FOREIGN, GUIDES_VENV, RUNNING, STAGES, STATE, inside, write
from gpudesk_trial.machines import ENVIRONMENT, INTERFACE, IPA
from gpudesk_trial.progress import console, stage

SETTINGS = RUNNING / "settings.json"
MARKER = STATE / "gpudesk-trial"
UNCONFINED = "A job failed in this host's cgroups, so jobs will not be confined:"
USERS_DATA = (
    "/home",
    "/data",
    configuration.SCRATCH,
    "/var/lib/gpudesk",
    "/var/spool/slurm",
    services.DATABASE,
    "/var/log/units",
)


@dataclass(frozen=True)
class Settings:
    site: str = "salzburg"
    port: int = port_forward.DEFAULT_PORT
    real_gpus: bool = False

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"


def require_root() -> None:
    if os.geteuid():
        raise Refusal("The trial makes namespaces and mounts, which needs root.", "Run this with sudo.")


@contextlib.contextmanager
def alone() -> Iterator[None]:
    """One command at a time may change the trial."""
    require_root()
    if not MARKER.exists() and STATE.exists() and any(STATE.iterdir()):
        raise Refusal(
            f"{STATE} holds files that are not a trial's.", "Set GPUDESK_TRIAL_DIR to an empty folder."
        )
    os.umask(0o022)
    STATE.mkdir(parents=True, exist_ok=True)
    # The root holds setuid programs and passwords, which are not for the host's users.
    STATE.chmod(0o700)
    with MARKER.open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            console.print("Waiting for another `gpudesk trial` command to finish.")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def is_up() -> bool:
    return INTERFACE.is_up and SETTINGS.exists()


def running_settings() -> Settings:
    require_root()
    if not is_up():
        raise Refusal("The trial is not running.", "Start it with `gpudesk trial up`.")
    return Settings(**json.loads(SETTINGS.read_text()))


@contextlib.contextmanager
def _starting_anew(settings: Settings, stages: list[image.Stage]) -> Iterator[None]:
    """The body boots the interface node."""
    down()
    FOREIGN.unlink(missing_ok=True)
    # Taken first, so that a busy port is found before the long stages.
    with port_forward.listen(settings.port) as listener:
        for pending in stages:
            pending.run()
        with stage("Starting the machines"):
            image.install_stand_ins()
            configuration.write_daemon_files()
            cgroups.claim()
            yield
            INTERFACE.plug_into(INTERFACE)
            port_forward.relay(listener)
            write(SETTINGS, json.dumps(asdict(settings)))
            INTERFACE.mark_up()


def up(settings: Settings, students: int, bare: bool = False) -> None:
    if settings.site in foreign.SITES:
        _up_foreign(settings, students, bare)
    elif bare:
        raise Refusal(
            "Only a foreign site can run without gpudesk.", "Add --site foreign, or leave --bare out."
        )
    else:
        _up_generated(settings, students)


def _up_foreign(settings: Settings, students: int, bare: bool) -> None:
    if settings.real_gpus:
        raise Refusal(
            "A foreign site has only simulated GPUs.", "Leave --real-gpus out, or take another site."
        )
    _start_foreign(settings, students)
    if not bare:
        with stage("Installing and starting gpudesk, as the guide says"):
            guide.provide(settings.url)
            site = configuration.current_site()
            port_forward.add_hub_users(settings.url, site, [login["name"] for login in people.logins(site)])


def _start_foreign(settings: Settings, students: int, confined: bool = True) -> None:
    own = [*layers.stages(settings.site), guide.programs_stage()]
    stages = image.pending_stages()
    stages += [one for one in own if not one.is_done]
    if anew := bool(stages or not is_up() or running_settings() != settings or not confined):
        with _starting_anew(settings, stages):
            if not confined:
                cgroups.release()
            layers.select(settings.site, foreign_slurm.NODES)
            INTERFACE.boot()
    with (
        stage("Starting FreeIPA and Slurm, with the site's own people and jobs"),
        ThreadPoolExecutor() as threads,
    ):
        directory = threads.submit(_start_freeipa)
        product.update(product.running_product(), GUIDES_VENV)
        services.start_database()
        directory.result()
        foreign_slurm.add_people(students)
        foreign_slurm.start_accounting()
        try:
            list(threads.map(foreign_slurm.start_node, foreign_slurm.NODES))
            if anew:
                INTERFACE.run("srun", "--immediate=60", "--partition=gpu", "--time=1", "true")
        except Refusal as refusal:
            if not (anew and cgroups.claimed()):
                raise
            console.print(f"{UNCONFINED} {refusal.cause}")
        else:
            foreign_slurm.submit_jobs()
            return
    _start_foreign(settings, students, confined=False)


def _up_generated(settings: Settings, students: int) -> None:
    real_gpus, configured = gpus.host_gpus() if settings.real_gpus else None, _configured_site()
    had_quotas = bool(configured and configured.storage.quotas)
    site = configuration.site_for_trial(settings.site, real_gpus, settings.url, had_quotas)
    stages = image.pending_stages() + kubernetes.pending_stages(site)
    if stages or not is_up() or running_settings() != settings or configured != site:
        with _starting_anew(settings, stages):
            INTERFACE.boot()
            site = configuration.site_for_trial(
                settings.site, real_gpus, settings.url, volume.mount_on(INTERFACE)
            )
            configuration.write_configuration(site, cgroups.claimed())
    with stage("Starting FreeIPA and Slurm"), ThreadPoolExecutor() as threads:
        directory = threads.submit(_start_freeipa)
        if product.install(product.running_product()):
            INTERFACE.run("systemctl", "stop", "hub", "proxy", "portal", "worker")
            configuration.write_job_filter(site)
        control_plane = threads.submit(kubernetes.start_control_plane, site)
        services.start_database()
        # Slurm looks its users up once, when it starts.
        directory.result()
        _start_slurm(site, settings)
        control_plane.result()
    with stage("Adding people, and starting the hub"), ThreadPoolExecutor() as threads:
        hub = threads.submit(_start_hub)
        kubelets = threads.submit(kubernetes.start_built_nodes, site)
        people.ensure_people(site, students)
        role = threads.submit(
            INTERFACE.run, "gpudesk", "policy", "worker-role", stdin=freeipa.ADMIN_PASSWORD.read_text()
        )
        hub.result()
        INTERFACE.run("gpudesk", "policy", "apply")
        role.result()
        pool.start_fabric(site)
        INTERFACE.run("systemctl", "start", "worker")
        port_forward.add_hub_users(settings.url, site, [login["name"] for login in people.logins(site)])
        kubelets.result()
        _check_confinement(site, settings)
    containers.provide()
    kubernetes.provide_nodes(site)
    example_data.provide(site)
    wheels.provide()


def _configured_site() -> Site | None:
    with contextlib.suppress(Refusal):
        return configuration.generated_site()
    return None


def _start_freeipa() -> None:
    if not IPA.is_up:
        freeipa.boot()
    if not freeipa.is_running():
        freeipa.start()


def _start_slurm(site: Site, settings: Settings) -> None:
    INTERFACE.run("systemctl", "start", "munge", "slurmdbd")
    for qos in partition_qos(site).values():
        INTERFACE.run(
            "sh",
            "-ec",
            f"sacctmgr --noheader show qos {qos} | grep -q . || sacctmgr --immediate add qos {qos}",
        )
    services.start_controller(site)
    for node in cloud.gpus_by_node(site):
        services.start(site, node, settings.real_gpus)
    # On its first start slurmctld listens before it has registered the cluster with slurmdbd.
    registered = "sacctmgr --noheader show association account=root | grep -q ."
    INTERFACE.run("timeout", "60", "sh", "-c", f"until {registered}; do sleep 0.2; done")
    worker = deployment.account_of("worker")
    make_admin = f"sacctmgr --immediate add user {worker} account=root adminlevel=admin"
    INTERFACE.run("sh", "-ec", f"sacctmgr --noheader show user {worker} | grep -q . || {make_admin}")


def _start_hub() -> None:
    rule = "/etc/sudoers.d/gpudesk"
    prepare = f"gpudesk hub prepare; gpudesk hub sudo-rule >{rule}; chmod 440 {rule}"
    INTERFACE.run(
        "sh",
        "-ec",
        f"systemctl is-active hub >/dev/null || {{ {prepare}; }}; systemctl start mail proxy portal hub",
    )


def _check_confinement(site: Site, settings: Settings) -> None:
    """Hosts differ in what their cgroups allow. If a job cannot run confined, jobs run unconfined."""
    checked = INTERFACE.path("/run/confinement-checked")
    if checked.exists() or not cgroups.claimed():
        return
    login = next(login for login in people.logins(site) if offers_for(site, login["groups"]))
    offer = next(iter(offers_for(site, login["groups"]).values()))
    job = [
        "srun",
        "--immediate=30",
        f"--partition={offer.profile.partition}",
        f"--qos={offer.qos}",
        "--mem=100",
        "--time=1",
        "true",
    ]
    command = INTERFACE.command(*machines.as_account(login["name"], job))
    if (done := subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True)).returncode:
        console.print(f"{UNCONFINED} {done.stderr}")
        for name in ["slurmctld", *cloud.gpus_by_node(site)]:
            services.stop(site, name)
        kubernetes.power_off_nodes(site)
        cgroups.release()
        configuration.write_configuration(site, None)
        _start_slurm(site, settings)
    checked.touch()


def down() -> None:
    if is_up():
        with stage("Stopping the trial"), contextlib.suppress(Refusal):
            # Jobs die with their nodes. Cancelled first, they do not come back as node failures.
            cancel = "squeue -h -o %A | xargs -r scancel; while squeue -h | grep -q .; do sleep 0.2; done"
            INTERFACE.run("systemctl", "stop", "hub")
            INTERFACE.run(
                "sh", "-c", f"timeout 5 sh -c '{cancel}'; systemctl stop slurmctld slurmdbd mariadb"
            )
            if IPA.is_up:
                freeipa.stop()
    for machine in machines.booted():
        machine.power_off()
    kubernetes.forget()
    cgroups.release()
    shutil.rmtree(RUNNING, ignore_errors=True)


def reset() -> None:
    down()
    shutil.rmtree(DATA, ignore_errors=True)
    if (STAGES / "freeipa-install").exists():
        freeipa.forget_everyone()
        for folder in USERS_DATA:
            shutil.rmtree(inside(folder), ignore_errors=True)
        inside("/home").mkdir()


def destroy() -> None:
    down()
    shutil.rmtree(STAGES, ignore_errors=True)
    for path in STATE.iterdir():
        if path != MARKER:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    MARKER.unlink()
    with contextlib.suppress(OSError):  # It may be a mount point.
        STATE.rmdir()


def is_bare() -> bool:
    return not INTERFACE.path("/etc/systemd/system/gpudesk-hub.service").exists()


def info() -> dict[str, Any]:
    url = running_settings().url
    if is_bare():
        return {"url": url, "admin_token": None, "users": people.logins(None)}
    site = configuration.current_site()
    return {"url": url, "admin_token": port_forward.admin_token(site), "users": people.logins(site)}
