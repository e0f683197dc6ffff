"""`leave_one_gpu` in numbers. Slurm counts a person's GPUs by model, and not by node."""

from gpudesk.core.settings.site import BaseSite, Node


def _allowed(node: Node, model: str) -> int:
    return min(node.gpus.get(model, 0), sum(node.gpus.values()) - 1)


def per_job(site: BaseSite, partition: str) -> dict[str, int]:
    """By model, the most that leaves a GPU free on whichever node the job lands."""
    if not site.partitions[partition].leave_one_gpu:
        return {}
    nodes = site.nodes_of(partition)
    return {
        model: min(_allowed(node, model) for node in nodes if model in node.gpus)
        for model in site.models_in(partition)
    }


def per_person(site: BaseSite, partition: str) -> dict[str, int]:
    nodes = [node for node in site.nodes_of(partition) if node.gpus]
    return {model: sum(_allowed(node, model) for node in nodes) for model in per_job(site, partition)}


def per_project(site: BaseSite) -> dict[str, int]:
    """A project's account is counted over all partitions, so this covers the models that have no free one."""
    unlimited = {
        m for name, p in site.partitions.items() if not p.leave_one_gpu for m in site.models_in(name)
    }
    nodes = [node for node in site.nodes.values() if node.gpus]
    totals = {model: sum(_allowed(node, model) for node in nodes) for node in nodes for model in node.gpus}
    return {model: total for model, total in totals.items() if model not in unlimited}


def watched_nodes(site: BaseSite, partition: str) -> list[str]:
    """Those for which a count by model is not a count by node, so that the worker has to look."""
    if not site.partitions[partition].leave_one_gpu:
        return []
    for_projects = per_project(site)

    def is_counted_exactly(node: Node) -> bool:
        alike = [other for other in site.nodes.values() if other.gpus.keys() & node.gpus.keys()]
        return len(node.gpus) == len(alike) == 1 and (
            not site.projects or node.gpus.keys() <= for_projects.keys()
        )

    names = site.partitions[partition].nodes
    # Each partition has a count of its own. Where two meet, it is the best-effort job that yields.
    is_best_effort = bool(site.partitions[partition].best_effort_hours)
    others = [p for name, p in site.partitions.items() if name != partition and p.leave_one_gpu]
    shared = {node for p in others if is_best_effort or not p.best_effort_hours for node in p.nodes}
    return [n for n in names if site.nodes[n].gpus and (n in shared or not is_counted_exactly(site.nodes[n]))]


def most_granted(site: BaseSite, partition: str) -> int:
    """No grant gives more than one person can hold there."""
    approval = site.partitions[partition].approval
    present = sum(per_person(site, partition).values()) or sum(
        sum(n.gpus.values()) for n in site.nodes_of(partition)
    )
    return min(approval.max_gpus, present) if approval else 0
