"""Judges what gpudesk_notebook.gpu_check has found, in a job or on this machine."""

import re
import subprocess
import sys
from collections.abc import Iterator

from pydantic import BaseModel, ValidationError

from gpudesk.app.doctor import probe
from gpudesk.app.doctor.report import Finding
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.site import GpuModel
from gpudesk.core.verdict import Status, Verdict, failed, not_checked, ok, warning

# The driver keeps some for itself, and makers count in GB.
MEMORY_TOLERANCE = 0.15
DRIVER = "Check `nvidia-smi` there, and that gres.conf names the GPUs' device files."


class Gpu(BaseModel):
    name: str
    memory_gb: float
    verdicts: dict[str, tuple[Status, str, str]]

    def __str__(self) -> str:
        return f"{self.name} with {self.memory_gb:.1f} GB"


class Report(BaseModel):
    """From a job, it comes through a file of the user's."""

    gpus: int
    open_gpus: list[str]
    listed: int
    """How many GPUs and slices the driver shows it."""
    problem: str
    checked: list[Gpu]


def command(own_python: str, torch_python: str, in_job: bool) -> list[str]:
    return [own_python, "-I", "-m", "gpudesk_notebook.gpu_check", torch_python, "job" if in_job else "here"]


def read_report(output: str) -> Report:
    try:
        return Report.model_validate_json(output.rpartition(probe.MARK)[2].partition("\n")[0])
    except ValidationError:
        raise Refusal(
            f"The check made no report. Its output ends: {' | '.join(output.splitlines()[-3:])[-400:]}",
            "Check `nvidia-smi` there, and that its Python has this version of gpudesk.",
        ) from None


def on_this_machine(torch_python: str) -> Iterator[Finding]:
    done = subprocess.run(command(sys.executable, torch_python, False), capture_output=True, text=True)
    report = read_report(done.stdout + done.stderr)
    if not report.checked:
        mend = "Check `nvidia-smi`, and CUDA_VISIBLE_DEVICES if it is set."
        yield Finding("gpu-model", None, failed(f"The panel would say: {report.problem}", mend))
    for number, gpu in enumerate(report.checked):
        yield Finding("gpu-model", f"GPU {number}", ok(f"{gpu}."))
        for name, verdict in gpu.verdicts.items():
            yield Finding(name, f"GPU {number}", Verdict(*verdict))
    yield Finding(
        "gpu-isolation", None, not_checked("That needs a job. Run `gpudesk doctor --gpu` on the hub.")
    )


def _models(name: str) -> list[tuple[str, str]]:
    """What tells models apart however they are spelt, with any suffix: a100, l40 s, 2080 ti, and a slice's 2 g."""
    words = re.sub(r"nvidia|geforce|tesla|quadro|[rg]tx|\d+ ?gb", " ", name.lower())
    return re.findall(r"(?<![a-z\d])([a-z]{0,2}\d{1,4})(?:[ _-]?(ti|ada|super|s|g))?(?![a-z\d])", words)


def _is_called(gpu: Gpu, name: str) -> bool | None:
    """None for a name that says no model, like "ampere80". Sites leave a suffix out, as Slurm lets them."""
    if not (models := _models(name)):
        return None
    number, suffix = models[0]
    return any(number == own and suffix in ("", own_suffix) for own, own_suffix in _models(gpu.name))


def _differs(gb: float, gpu: Gpu) -> bool:
    return abs(gb - gpu.memory_gb) > MEMORY_TOLERANCE * gb


def model(key: str, listed: GpuModel, node: str, gpu: Gpu) -> Verdict:
    """Slurm's type, and the site file's name and memory, against the driver's."""
    as_typed = _is_called(gpu, listed.slice_of or key) if listed.typed else None
    as_named = _is_called(gpu, listed.name)
    asked = f"gpu:{key}" if listed.typed else "a GPU without a type"
    found = f"A job that asks for {asked} gets {gpu} on {node}"
    size = re.search(r"\d[_-](\d{2,3})g?$|(\d{1,3})gb", key.lower()) if listed.typed else None
    is_other_size = size is not None and _differs(int(size[1] or size[2]), gpu)
    if as_typed is False or is_other_size:
        mend = (
            f"Correct the Type and File of {node} in gres.conf, or let Slurm find them with AutoDetect=nvml. "
            "Then restart slurmctld and its slurmd."
        )
        return (warning if as_named and not is_other_size else failed)(f"{found}.", mend)
    if as_named is False:
        return failed(f'{found}, which the cards call "{listed.name}".', f"Correct gpus.{key}.name.")
    if listed.memory_gb and _differs(listed.memory_gb, gpu):
        return (failed if listed.shares or listed.slice_of else warning)(
            f"{found}, and the cards promise {listed.memory_gb} GB.",
            f"Correct gpus.{key}.memory_gb, or the node's gres.conf.",
        )
    unsaid = [name for name, is_said in (("name", as_named), ("memory_gb", listed.memory_gb)) if not is_said]
    return ok(
        f"{found}." + (f" The cards can say so: set {' and '.join(unsaid)} in [gpus.{key}]." * bool(unsaid))
    )
