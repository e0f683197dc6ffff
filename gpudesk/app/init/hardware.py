"""The site file's GPUs, nodes and partitions, as Slurm has them."""

import re
from collections import Counter, defaultdict

from gpudesk.adapters.slurm.gres import total
from gpudesk.adapters.slurm.nodes import Hardware
from gpudesk.app.init.draft import Draft, Table, is_valid
from gpudesk.app.init.slurm import Cluster
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.values import SlurmName
from gpudesk.core.verdict import some

UNTYPED = "untyped"
# Only models that are sold with one size of memory.
MEMORY_GB = {
    **{"T4": 16, "L4": 24, "A10": 24, "A30": 24, "A40": 48, "L40": 48, "L40S": 48, "H200": 141},
    **{"GTX 1080 Ti": 11, "RTX 2080 Ti": 11, "RTX 3090": 24, "RTX 4090": 24, "RTX 5090": 32},
    **{"RTX A4000": 16, "RTX A5000": 24, "RTX A6000": 48},
}


def add_hardware(draft: Draft) -> None:
    cluster = draft.cluster
    names = {*cluster.accounting.partitions, *cluster.nodes}
    names |= {gres.model for node in cluster.nodes.values() for gres in node.gres if gres.model}
    odd = {name for name in names if not is_valid(SlurmName, name)}
    if odd:
        draft.to_check.append(f"Left out, as a site file cannot spell them: {', '.join(sorted(odd))}.")
    nodes: Table = {}
    shares: dict[str, set[float]] = defaultdict(set)
    for name, node in cluster.nodes.items():
        if name in odd or not (partitions := [each for each in node.partitions if each not in odd]):
            continue
        gpus = {model: count for model, count in _gpus(node).items() if model not in odd}
        nodes[name] = {"cpus": node.cpus, "memory_gb": node.memory_mb // 1024}
        nodes[name] |= ({"gpus": gpus} if gpus else {}) | {"partitions": partitions}
        for model, count in gpus.items():
            # Slurm spreads those without a type over all of the node's GPUs.
            own, untyped = (total(tuple(g for g in node.gres if g.model == m), "shard") for m in (model, ""))
            shares[model].add(own / count + untyped / sum(gpus.values()))
    if not nodes:
        raise Refusal("Slurm has no partition with a node.", "Check that `sinfo --all` lists some.")
    used = {partition for node in nodes.values() for partition in node["partitions"]}
    draft.settings |= {
        "gpus": {model: _model(model, per_gpu) for model, per_gpu in shares.items()},
        "nodes": nodes,
        "partitions": {name: {} for name in cluster.accounting.partitions if name in used},
    }
    draft.comments |= {
        "gpus": "By Slurm's GRES type. Names and memory are for the cards, and are guessed from the type.",
        "nodes": "A copy of what Slurm has. Keep it in step when nodes come and go.",
        "partitions": "Each node above names its partitions.",
    }
    if empty := cluster.accounting.partitions.keys() - used - odd:
        draft.to_check.append(f"Partitions without nodes are left out: {some(empty)}.")
    if whole := [m for m, gpu in draft.settings["gpus"].items() if any(shares[m]) and "shares" not in gpu]:
        draft.to_check.append(
            f"The shards of {some(whole)} got no profile. That needs memory_gb, and as many shards on each GPU, "
            "from 2 to 16."
        )
    if unknown := [model for model, gpu in draft.settings["gpus"].items() if "memory_gb" not in gpu]:
        draft.to_check.append(f"Slurm does not know a GPU's memory. Add memory_gb for: {', '.join(unknown)}.")
    if uncounted := [name for name, node in nodes.items() if not node["memory_gb"]]:
        draft.to_check.append(_without_real_memory(cluster, uncounted))


def _without_real_memory(cluster: Cluster, nodes: list[str]) -> str:
    note = f"Slurm has no RealMemory for {some(nodes)}, so jobs there ask for no memory."
    if cluster.shares_out_memory:
        note += " Each takes all that Slurm knows of, so such a node runs one job at a time."
    if cluster.settings.get("ConstrainRAMSpace") == "yes":
        note += " With ConstrainRAMSpace=yes, Slurm may kill it for using more."
    return f"{note} To mend that, set RealMemory in slurm.conf, and memory_gb here."


def _gpus(node: Hardware) -> Counter[str]:
    counts: Counter[str] = Counter()
    for gres in node.gres:
        if gres.kind == "gpu" and gres.amount:
            counts[gres.model or UNTYPED] += gres.amount
    return counts


def _model(model: str, shares: set[float]) -> Table:
    if model == UNTYPED:
        return {"name": "GPU", "typed": False}

    def core(name: str) -> str:
        return re.sub(r"nvidia|geforce|tesla|[rg]tx|[^a-z0-9]", "", name.lower())

    known = next((name for name in MEMORY_GB if core(name) == core(model)), "")
    table: Table = {"name": known or model.replace("_", " ").upper()}
    if memory_gb := MEMORY_GB.get(known) or int([0, *re.findall(r"(\d{1,4})gb", model.lower())][-1]):
        table["memory_gb"] = memory_gb
        if len(shares) == 1 and max(shares) in range(2, 17):
            table["shares"] = int(max(shares))
    return table
