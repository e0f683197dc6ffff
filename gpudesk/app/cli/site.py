"""`gpudesk site`"""

import json
from pathlib import Path
from typing import Annotated

import typer

from gpudesk.app.features import FEATURES
from gpudesk.app.machines import ansible_inventory as ansible
from gpudesk.app.machines.network_files import network_files
from gpudesk.app.machines.slurm_files import slurm_files
from gpudesk.app.machines.systemd_units import service_files
from gpudesk.app.site import load_site
from gpudesk.app.site.load import DEFAULT, site_path
from gpudesk.core.cli_options import SiteArgument
from gpudesk.core.errors import Refusal
from gpudesk.core.feature import parts
from gpudesk.core.wording import count
from gpudesk.policy import gres_conf as gres
from gpudesk.policy import slurm_conf as generate
from gpudesk.policy.job_submit import job_submit_lua
from gpudesk.policy.sizes import places_without_gpus

app = typer.Typer(help="Check a site file, and see what follows from it.", no_args_is_help=True)
# An app of their own, so that the help lists them after the features' commands.
machine_commands = typer.Typer()
for commands in [*parts(FEATURES, "site_commands"), machine_commands]:
    app.add_typer(commands)


@app.command()
def check(site: SiteArgument = None) -> None:
    """Name every mistake in a site file, or sum it up."""
    checked = load_site(site)
    print(f"{checked.name}: no mistakes found.")
    for name, rules in checked.groups.items():
        print(f"  {name}: {', '.join(checked.profiles_of(name))}; up to {rules.max_hours} hours")
    if checked.editor:
        editor = checked.profiles[checked.editor]
        editors = count(places_without_gpus(checked, editor), "editor")
        print(f"With a notebook on every GPU, the partition {editor.partition} has room for {editors}.")


@app.command()
def slurm_conf(site: SiteArgument = None) -> None:
    """Print the nodes, partitions and enforcement settings for slurm.conf."""
    print(generate.slurm_conf(load_site(site)), end="")


@app.command()
def gres_conf(site: SiteArgument = None) -> None:
    """Print a gres.conf, for a cluster that has none of its own."""
    print(gres.gres_conf(load_site(site)), end="")


@app.command()
def job_submit(site: SiteArgument = None) -> None:
    """Print job_submit.lua, which Slurm runs on every job that is submitted."""
    print(job_submit_lua(load_site(site)), end="")


@machine_commands.command()
def files(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder, which stands for /.")],
    site: SiteArgument = None,
) -> None:
    """Write all the configuration that follows from a site file into a folder."""
    loaded = load_site(site)
    wanted = slurm_files(loaded)
    if loaded.install:
        wanted |= service_files(loaded, ansible.ENVIRONMENT) | network_files(loaded)
    else:
        wanted |= service_files(loaded)
    contents = {path: (file.content.encode(), file.mode) for path, file in wanted.items()}
    contents[str(DEFAULT)] = (site_path(site).read_bytes(), 0o644)
    try:
        if folder.exists() and any(folder.iterdir()):
            raise Refusal(f"{folder} is not empty.", "Name a new folder, so that nothing is overwritten.")
        for path, (content, mode) in sorted(contents.items()):
            target = folder / path.lstrip("/")
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)
            target.chmod(mode)
            print(target)
    except OSError as error:
        raise Refusal(f"Cannot write to {folder}: {error.strerror}.", "Name another folder.") from None


@machine_commands.command()
def inventory(site: SiteArgument = None) -> None:
    """Print the site's machines as an inventory for Ansible."""
    print(json.dumps(ansible.inventory(load_site(site), site_path(site)), indent=2))
