"""Gives the trial Apptainer and the image `base`. On a host where that fails, it goes on without them."""

from gpudesk.adapters.storage.images import CURRENT
from gpudesk.core.errors import Refusal
from gpudesk.features.images.catalogue import BUNDLED
from gpudesk_trial import conda, sources
from gpudesk_trial.image import Stage
from gpudesk_trial.layout import RUNNING, SCRIPTS, inside, write
from gpudesk_trial.machines import INTERFACE, run_once
from gpudesk_trial.progress import console, stage

APPTAINER_PACKAGE = "apptainer 1.4.*"
APPTAINER = "/opt/apptainer"
# Outside /data, which `reset` wipes.
RECIPES, BUILT = "/opt/gpudesk/images", "/opt/gpudesk/images/base.sif"
INSTALLED = f"/data/images/base/{CURRENT}"
FAILED = RUNNING / "images-failed"


def provide() -> None:
    if FAILED.exists():
        return
    try:
        for pending in pending_stages():
            pending.run()
        install_base()
    except Refusal as refusal:
        FAILED.touch()
        console.print(
            f"{refusal.cause}\nThe trial goes on without container images, and tries again after `gpudesk trial down`."
        )


def pending_stages() -> list[Stage]:
    stages = [
        Stage("apptainer", "Installing Apptainer", _install_apptainer, APPTAINER_PACKAGE + _wrapper()),
        Stage("image-base", "Building the container image base", _build_base, repr(_recipe())),
    ]
    return [one for one in stages if not one.is_done]


def install_base() -> None:
    installed = INTERFACE.path(INSTALLED)
    if not installed.exists() or installed.stat().st_mtime < inside(BUILT).stat().st_mtime:
        with stage("Adding the container image base"):
            add = f"gpudesk image import base {BUILT} && gpudesk image check base"
            # An image that cannot run on this host is not offered.
            INTERFACE.run("sh", "-c", f"{add} || {{ rm -f {INSTALLED}; exit 1; }}")


def _wrapper() -> str:
    return (SCRIPTS / "apptainer.sh").read_text()


def _recipe() -> dict[str, str]:
    return {name: (BUNDLED / name).read_text() for name in ("base.def", "debian.sh")}


def _install_apptainer() -> None:
    conda.install(APPTAINER, APPTAINER_PACKAGE)
    write(inside("/usr/local/bin/apptainer"), _wrapper(), 0o755)


def _build_base() -> None:
    for name, content in _recipe().items():
        write(inside(f"{RECIPES}/{name}"), content)
    quickly = "--mksquashfs-args=-comp zstd -Xcompression-level 3"
    build = ["apptainer", "build", "--force", quickly, BUILT, "base.def"]
    run_once("env", f"--chdir={RECIPES}", *build, online=sources.share_with_root())
