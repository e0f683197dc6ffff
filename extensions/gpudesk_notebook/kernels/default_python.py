"""The one Python of a job's cells, terminals and runs: the course's, image's or cluster's, with the user's packages.

As a program, it runs its arguments with that Python first on the PATH, and in the image if there is one.
"""

import contextlib
import json
import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from gpudesk.core import course_environment, notebook_image
from gpudesk.core.notebook_image import NotebookImage
from gpudesk.features.environments import user_packages
from gpudesk.features.environments.kernels import Environment
from gpudesk.features.images.kernel_command import PYTHON_KERNEL
from gpudesk_notebook.job import data_sets, job_folder, pod, python_path
from gpudesk_notebook.kernels import apptainer

MODULE = "kernels.default_python"
# For a shell outside the image, or one that opened while the home had no room for the venv.
SHIMS = "python-bin"
SYSTEM_FOLDERS = ("/usr/local/bin", "/usr/bin", "/bin")
WITHOUT_GPU = "python3-cpu"
"""In an editor, the one kernel that runs there."""
MAGIC = f"--ext={python_path.PACKAGE.name}"


def command(*argv: str) -> list[str]:
    return [*job_folder.module_command(MODULE), *argv]


def packages_name() -> str:
    return user_packages.name_for(notebook_image.image_of_notebook(), course_environment.course_of_notebook())


def is_the_servers() -> bool:
    """Any other is reached only through this module."""
    return not (notebook_image.current() or course_environment.current())


def choose(image: NotebookImage | None, data: Mapping[str, str], environment: str = "") -> str:
    """For this process and all that it starts. Returns what the user should know."""
    is_gone = environment and not os.path.lexists(f"{environment}/bin/python")
    course_environment.announce("" if is_gone else environment)
    data_sets.use_data_sets(data)
    if image and pod.name():
        image = image._replace(python=shutil.which("python3") or image.python)
    notebook_image.announce(image)
    job_folder.put_first(
        "PATH", job_folder.add_programs("bin", "tools.sbatch_wrapper", *_on_path("sbatch", "salloc"))
    )
    job_folder.add_programs(SHIMS, MODULE, "python", "python3", *user_packages.MODULES)
    return "The course's packages are missing. Ask the instructor to build them again." if is_gone else ""


def add_shims() -> None:
    """For the programs of an image's or a course's Python and of the user's packages in it, which come and go."""
    if not is_the_servers():
        with contextlib.suppress(OSError):
            job_folder.add_programs(SHIMS, MODULE, *user_packages.programs(packages_name()))


def _on_path(*programs: str) -> list[str]:
    return [program for program in programs if shutil.which(program)]


def offer_kernels(is_editor: bool = False) -> None:
    """Jupyter finds these kernels, `python3` among them, before any others of their names."""
    kernels, image = job_folder.path("jupyter/kernels"), notebook_image.current()
    kernels.mkdir(parents=True)
    is_apptainer = bool(image and not pod.name())
    specs = apptainer.copy_kernels(image.path, kernels) if image and is_apptainer else {}
    specs["python3"] = {
        "argv": [*PYTHON_KERNEL, "{connection_file}"],
        "display_name": "Python 3",
        "language": "python",
        "metadata": {"debugger": not image},
    }
    if is_editor:
        specs[WITHOUT_GPU] = {**specs["python3"], "display_name": "Python 3 without GPU"}
        # The debugger would need the kernel from the moment that a notebook opens.
        specs["python3"]["metadata"] = {"debugger": False}
    for name in ("python3", *[WITHOUT_GPU] * is_editor):
        (kernels / name).mkdir(exist_ok=True)
        for logo in Path(sys.prefix, "share/jupyter/kernels/python3").glob("logo-*"):
            shutil.copyfile(logo, kernels / name / logo.name)
    for name, spec in specs.items():
        course = course_environment.course_of_notebook() if spec["argv"][0] == PYTHON_KERNEL[0] else ""
        spec["argv"] = command(*spec["argv"], *([MAGIC] if "ipykernel_launcher" in spec["argv"] else []))
        spec["display_name"] = f"{spec['display_name']} ({course or (image.title if image else 'ipykernel')})"
        spec["metadata"] = {**spec.get("metadata", {}), "gpudesk_image": is_apptainer}
        (kernels / name / "kernel.json").write_text(json.dumps(spec))
    job_folder.put_first("JUPYTER_PATH", kernels.parent)


def folders_for_shell() -> list[str]:
    add_shims()
    folders = user_packages.folders_for_path(packages_name()) if is_the_servers() else []
    return folders if len(folders) > 1 else [str(job_folder.path(SHIMS))]


def path_for_run(path: str) -> str:
    """What the user put ahead of a notebook's or the system's Python, such as a venv, stays ahead."""
    entries, packages = path.split(":"), Path.home() / user_packages.ROOT
    earlier = [entry for entry in entries if Path(entry).is_relative_to(packages)]
    at = next((n for n, entry in enumerate(entries) if entry in (*earlier, *SYSTEM_FOLDERS)), len(entries))
    return ":".join([*entries[:at], *folders_for_shell(), *(e for e in entries[at:] if e not in earlier)])


def _in_course_environment(environment: Environment, name: str, argv: Sequence[str]) -> list[str]:
    image = notebook_image.current()
    script = apptainer.WITH_PACKAGES if image else user_packages.__file__
    program = environment.activated([str(environment.python), "-I", script, name, *argv])
    return [*apptainer.command(image.path), *program] if image else python_path.with_this_package(program)


def main(*argv: str) -> None:
    image, name = notebook_image.current(), packages_name()
    shims = str(job_folder.path(SHIMS))
    os.environ["PATH"] = ":".join(entry for entry in os.environ["PATH"].split(":") if entry != shims)
    if environment := course_environment.current():
        user_packages.execute(_in_course_environment(Environment(environment), name, argv))
    elif not image:
        user_packages.main(name, *argv)
    elif pod.name():
        program = [image.python, "-I", user_packages.__file__, name, *argv]
        user_packages.execute(python_path.with_this_package(program))
    elif argv[1:3] == ("-m", "venv") and os.environ.get("JUPYTER_SERVER_URL"):
        # Made in a terminal, it is for that terminal and for `gpudesk kernel add`, which are outside the image.
        user_packages.execute([sys.executable, *argv[1:]])
    else:
        user_packages.execute([*apptainer.command_with_packages(image.path, name), *argv])


if __name__ == "__main__":
    main(*sys.argv[1:])
