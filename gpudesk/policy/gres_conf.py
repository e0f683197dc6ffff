"""Slurm's gres.conf. Which device file is which model, only a node's driver knows."""

import re
from collections.abc import Iterator

from gpudesk.core.errors import Refusal
from gpudesk.core.settings.site import BaseSite

# NVIDIA writes such a model as one word, and "rtx2080ti" as three.
ONE_WORD = re.compile(r"[a-z]{1,2}\d+[a-z]?")


def gres_conf(site: BaseSite) -> str:
    lines = [line for name in site.nodes for line in _node(site, name)]
    return "".join(f"{line}\n" for line in [*lines, *site.extra_gres_conf()])


def _node(site: BaseSite, name: str) -> Iterator[str]:
    """Slurm looks for a type in the driver's name for a GPU, in lower case and with "_" for spaces."""
    gpus = {model: site.gpus[model] for model in site.nodes[name].gpus}
    spelt = {model: gpu.name.lower().replace(" ", "_") for model, gpu in gpus.items() if not gpu.slice_of}
    missing = [model for model, own in spelt.items() if not _is_found(model.lower(), own)]
    if len(gpus) == len(spelt) == 1 and (missing or not ONE_WORD.fullmatch(next(iter(gpus)))):
        yield from device_files(site, name)
    elif missing:
        raise Refusal(
            f"Slurm has to detect which GPU of {name} is which, and would not find the type {missing[0]} "
            f'in the name "{gpus[missing[0]].name}".',
            f"Set gpus.{missing[0]}.name as nvidia-smi prints it. Then rename gpus.{missing[0]} to a part of that, "
            'in lower case and with "_" for spaces.',
        )
    elif gpus:
        # Slurm spreads the node's shards over the GPUs that it finds.
        yield f"NodeName={name} AutoDetect=nvml"


def _is_found(model: str, name: str) -> bool:
    """A card's name may lack what the driver has between two words: "A100 40GB" for "NVIDIA A100-SXM4-40GB"."""
    is_drivers = name.startswith(("nvidia_", "tesla_", "quadro_"))
    return model in name and (is_drivers or not re.search(r"[_-]\d+(gb)?$|sxm|pcie", model))


def device_files(site: BaseSite, name: str) -> Iterator[str]:
    """For a node that has one model, or whose device files are in the site file's order."""
    models = [model for model, count in site.nodes[name].gpus.items() for _ in range(count)]
    for number, model in enumerate(models):
        file = f"Type={model} File=/dev/nvidia{number}"
        yield f"NodeName={name} Name=gpu {file}"
        if shares := site.gpus[model].shares:
            yield f"NodeName={name} Name=shard {file} Count={shares}"
