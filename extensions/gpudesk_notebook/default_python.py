"""The one Python of a job's cells, terminals and runs: the image's or the cluster's, with the user's own packages.

As a program, it runs its arguments with that Python first on the PATH, and in the image if there is one.
"""

import contextlib
import json
import os
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gpudesk.features.environments import user_packages
from gpudesk.features.images.kernel_command import PYTHON_KERNEL
from gpudesk_notebook import container, image, job_folder, lending, pod

IMAGE = "GPUDESK_IMAGE"
# For a shell outside the image, or one that opened while the home had no room for the venv.
SHIMS = "python-bin"
SYSTEM_FOLDERS = ("/usr/local/bin", "/usr/bin", "/bin")
MAGIC = f"--ext={lending.PACKAGE.name}"


def command(*argv: str) -> list[str]:
    return [*job_folder.module_command("default_python"), *argv]


def chosen_image() -> dict[str, Any] | None:
    found: dict[str, Any] | None = json.loads(os.environ.get(IMAGE, "null"))
    return found


def packages_name() -> str:
    return user_packages.name_for((chosen_image() or {}).get("name"))


def choose(chosen: Mapping[str, Any] | None, data: Mapping[str, str]) -> None:
    """For this process and all that it starts."""
    container.use_data_sets(data)
    # A pod's server has an environment apart. The default is the Python that its image was built for.
    own = {"python": shutil.which("python3")} if pod.name() else {}
    os.environ[IMAGE] = json.dumps(chosen and {**chosen, **own})
    job_folder.put_first("PATH", job_folder.add_programs("bin", "submit", *_on_path("sbatch", "salloc")))
    job_folder.add_programs(SHIMS, "default_python", "python", "python3", *user_packages.MODULES)


def add_shims() -> None:
    """For the programs of an image's Python and of the user's packages in it, which come and go."""
    if chosen_image():
        with contextlib.suppress(OSError):
            job_folder.add_programs(SHIMS, "default_python", *user_packages.programs(packages_name()))


def _on_path(*programs: str) -> list[str]:
    return [program for program in programs if shutil.which(program)]


def offer_kernels() -> None:
    """Jupyter finds these kernels, `python3` among them, before any others of their names."""
    kernels, chosen = job_folder.path("jupyter/kernels"), chosen_image()
    kernels.mkdir(parents=True)
    is_apptainer = bool(chosen and not pod.name())
    specs = image.copy_kernels(chosen["path"], kernels) if chosen and is_apptainer else {}
    specs["python3"] = {
        "argv": [*PYTHON_KERNEL, "{connection_file}"],
        "display_name": "Python 3",
        "language": "python",
        "metadata": {"debugger": not chosen},
    }
    (kernels / "python3").mkdir(exist_ok=True)
    for logo in Path(sys.prefix, "share/jupyter/kernels/python3").glob("logo-*"):
        shutil.copyfile(logo, kernels / "python3" / logo.name)
    for name, spec in specs.items():
        spec["argv"] = command(*spec["argv"], *([MAGIC] if "ipykernel_launcher" in spec["argv"] else []))
        spec["display_name"] = f"{spec['display_name']} ({chosen['title'] if chosen else 'ipykernel'})"
        spec["metadata"] = {**spec.get("metadata", {}), "gpudesk_image": is_apptainer}
        (kernels / name / "kernel.json").write_text(json.dumps(spec))
    job_folder.put_first("JUPYTER_PATH", kernels.parent)


def folders_for_shell() -> list[str]:
    add_shims()
    folders = [] if chosen_image() else user_packages.folders_for_path(packages_name())
    return folders if len(folders) > 1 else [str(job_folder.path(SHIMS))]


def path_for_run(path: str) -> str:
    """What the user put ahead of a notebook's or the system's Python, such as a venv, stays ahead."""
    entries, packages = path.split(":"), Path.home() / user_packages.ROOT
    earlier = [entry for entry in entries if Path(entry).is_relative_to(packages)]
    at = next((n for n, entry in enumerate(entries) if entry in (*earlier, *SYSTEM_FOLDERS)), len(entries))
    return ":".join([*entries[:at], *folders_for_shell(), *(e for e in entries[at:] if e not in earlier)])


def main(*argv: str) -> None:
    chosen, name = chosen_image(), packages_name()
    shims = str(job_folder.path(SHIMS))
    os.environ["PATH"] = ":".join(entry for entry in os.environ["PATH"].split(":") if entry != shims)
    if not chosen:
        user_packages.main(name, *argv)
    elif pod.name():
        program = [chosen["python"], "-I", user_packages.__file__, name, *argv]
        user_packages.execute(lending.with_this_package(program))
    elif argv[1:3] == ("-m", "venv") and os.environ.get("JUPYTER_SERVER_URL"):
        # Made in a terminal, it is for that terminal and for `gpudesk kernel add`, which are outside the image.
        user_packages.execute([sys.executable, *argv[1:]])
    else:
        user_packages.execute([*image.command_with_packages(chosen["path"], name), *argv])


if __name__ == "__main__":
    main(*sys.argv[1:])
