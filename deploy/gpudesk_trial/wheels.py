"""A few packages for users to install with pip, as the trial's machines reach no package index."""

from gpudesk_trial import sources
from gpudesk_trial.image import Stage
from gpudesk_trial.layout import VENV, inside, write
from gpudesk_trial.machines import INTERFACE, run_once

PACKAGES = ["cowsay==6.1", "tabulate==0.9.0", "tqdm==4.67.1"]
FETCHED = "/opt/gpudesk/wheels"
# Images see the shared folder.
OFFERED = "/data/.wheels"


def provide() -> None:
    stage = Stage("wheels", "Fetching packages for users to install", _fetch, " ".join(PACKAGES))
    if not stage.is_done:
        stage.run()
    INTERFACE.run("install", "-D", "--mode=644", f"--target-directory={OFFERED}", *_wheels())
    write(inside("/etc/pip.conf"), f"[global]\nno-index = true\nfind-links = {OFFERED}\n")


def _wheels() -> list[str]:
    return [f"{FETCHED}/{wheel.name}" for wheel in inside(FETCHED).glob("*.whl")]


def _fetch() -> None:
    download = [f"{VENV}/bin/pip", "download", "--no-cache-dir", "--only-binary=:all:", f"--dest={FETCHED}"]
    run_once(*download, *PACKAGES, online=sources.share_with_root())
