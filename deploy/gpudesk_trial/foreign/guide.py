"""Installs gpudesk on the foreign site by running the commands of docs/administer/install.md."""

import re
import shlex
import shutil
import tomllib
from collections.abc import Mapping
from pathlib import Path

from gpudesk.core.errors import Refusal
from gpudesk_trial import freeipa, progress, sources
from gpudesk_trial.configuration import PROXY_PORT
from gpudesk_trial.foreign import layers
from gpudesk_trial.image import Stage
from gpudesk_trial.layout import FOREIGN, SITE_FILE, write
from gpudesk_trial.machines import ENVIRONMENT, INTERFACE, run_once

CHECKOUT = Path(__file__).parents[3]
GUIDE = CHECKOUT / "docs/administer/install.md"
COURSES = "\n[courses]\n"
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
    """Changed code alone does not call for it: `product.update` is quicker."""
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


def follow(names: Mapping[str, str]) -> None:
    """From the third step on, with these of the first step's names changed. Nothing is written twice."""
    defaults, _, *steps = blocks()
    changes = "".join(f"{name}={shlex.quote(value)}\n" for name, value in names.items())
    for step in steps:
        written = _site_text()
        if not (step.startswith("gpudesk init") and written) and not (COURSES in step and COURSES in written):
            _as_root(step, defaults + changes)
    FOLLOWED.touch()


def provide(url: str) -> None:
    """Over plain HTTP, like the other sites."""
    if (text := _site_text()) and f'public_url = "{url}"' not in text:
        text = re.sub(r"^(public_url|certificate|key) = .*\n", "", text, flags=re.M)
        plain = f'listen = "127.0.0.1:{PROXY_PORT}"\npublic_url = "{url}"'
        write(INTERFACE.path(SITE_FILE), re.sub(r"^listen = .*", plain, text, flags=re.M))
    if text and FOLLOWED.exists():
        _as_root("gpudesk hub install")
    else:
        follow({"URL": url, "HTTPS": ""})


def _site_text() -> str:
    path = INTERFACE.path(SITE_FILE)
    return path.read_text() if path.exists() else ""


def _as_root(step: str, names: str = "") -> None:
    """In a login shell, which has the site's profile."""
    shell = INTERFACE.command("bash", "--login", "-c", f"set -e\n{names}{step}")
    progress.run(shell, env=ENVIRONMENT, stdin=f"{freeipa.ADMIN_PASSWORD.read_text()}\n", what=step.strip())
