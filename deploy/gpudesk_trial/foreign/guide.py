"""Installs gpudesk on the foreign site by running the commands of docs/administer/install.md."""

import re
import shlex
import shutil
import tomllib
from collections.abc import Mapping
from pathlib import Path

from gpudesk.core.errors import Refusal
from gpudesk_trial import freeipa, product, progress, sources
from gpudesk_trial.foreign import layers
from gpudesk_trial.image import Stage
from gpudesk_trial.layout import FOREIGN, GUIDES_VENV, SITE_FILE, write
from gpudesk_trial.machines import ENVIRONMENT, INTERFACE, run_once

CHECKOUT = Path(__file__).parents[3]
GUIDE = CHECKOUT / "docs/administer/install.md"
FOLLOWED = FOREIGN / "guide-followed"


def blocks() -> list[str]:
    """The guide's commands: the site's own names, the programs, and then the other steps."""
    if not GUIDE.exists():
        raise Refusal(
            "The site foreign follows the installation guide, which starts in a clone of gpudesk.",
            "Run `./deploy/try up --site foreign` in a clone.",
        )
    return re.findall(r"```sh\n(.*?)```", GUIDE.read_text(), re.S)


def programs_stage() -> Stage:
    """Changed code alone does not call for it: `load_changed_code` is quicker."""
    programs = blocks()[1]
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    wanted = [project[key] for key in ("version", "dependencies", "scripts", "entry-points")]
    made_from = f"{programs}{wanted}{(CHECKOUT / 'constraints.txt').read_text()}"
    return Stage("guide-programs", "Installing the programs, as the guide says", _install_programs, made_from)


def _install_programs() -> None:
    """The machines have no way out, so this step runs in their /usr/local with the host's network."""
    online = sources.share_with_root()
    shutil.rmtree(layers.PROGRAMS, ignore_errors=True)
    layers.PROGRAMS.joinpath("bin").mkdir(parents=True, exist_ok=True)
    root = layers.overlay(layers.BUILT / "installing", [], {"/usr/local": layers.PROGRAMS}, fresh=True)
    with root.with_name(f"{root.name}.mounts").open("a") as mounts:
        print(f"mount -o bind,ro {shlex.quote(str(CHECKOUT))} layers/installing/mnt", file=mounts)
    run_once("sh", "-ec", f"cd /mnt\n{blocks()[1]}", online=online, root=root)
    shutil.rmtree(root.with_name(f"{root.name}.written"))


def load_changed_code() -> None:
    if product.update(product.running_product(), GUIDES_VENV):
        INTERFACE.path("/run/code-changed").touch()


def follow(names: Mapping[str, str]) -> None:
    """In root's login shell, with these of the first step's names changed. An earlier site file is kept."""
    defaults, _, *steps = blocks()
    changes = "".join(f"{name}={shlex.quote(value)}\n" for name, value in names.items())
    for step in steps:
        if not (step.startswith("gpudesk init") and INTERFACE.path(SITE_FILE).exists()):
            _as_root(step, defaults + changes)
    FOLLOWED.touch()


def provide(url: str) -> None:
    """Over plain HTTP, like the other sites."""
    site_file, changed = INTERFACE.path(SITE_FILE), INTERFACE.path("/run/code-changed")
    if site_file.exists():
        moved = re.sub(r'(?<=public_url = ")http://127\.0\.0\.1:\d+', url, site_file.read_text())
        if moved != site_file.read_text():
            write(site_file, moved)
    if not (FOLLOWED.exists() and INTERFACE.path("/etc/systemd/system/gpudesk-hub.service").exists()):
        follow({"URL": url, "HTTPS": ""})
    elif changed.exists() or not INTERFACE.path("/run/units/hub.service").exists():
        _as_root("gpudesk hub install")
    changed.unlink(missing_ok=True)


def _as_root(step: str, names: str = "") -> None:
    shell = INTERFACE.command("bash", "--login", "-c", f"set -e\n{names}{step}")
    progress.run(shell, env=ENVIRONMENT, stdin=f"{freeipa.ADMIN_PASSWORD.read_text()}\n", what=step.strip())
