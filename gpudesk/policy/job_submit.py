"""Slurm's job_submit.lua: the site's rules as a table, and the code that holds each job to them."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gpudesk.core.settings.site import BaseSite
from gpudesk.policy import node_limits
from gpudesk.policy.qos import gpu_qos
from gpudesk.policy.slurm_conf import default_memory_mb

SITES_FILTER = "job_submit.site.lua"


def job_submit_lua(site: BaseSite) -> str:
    table = {
        "default_partition": next(iter(site.partitions)),
        "larger_centre": site.rules.larger_centre,
        "prefix": site.names.prefix,
        "course_prefix": f"{site.names.courses}.",
        "course_gpus": _gpus(site, site.courses.profiles if site.courses else []),
        "exception_gpus": {
            site.names.exception_account(name): _gpus(site, [name])
            for name, p in site.profiles.items()
            if p.gpu
        },
        "partitions": {name: _partition(site, name) for name in site.partitions},
        "cloud": list(site.cloud_partitions()),
        "nodes": {name: list(node.gpus) for name, node in site.nodes.items()},
        "qos": {name: kind._asdict() for name, kind in gpu_qos(site).items()},
        "cpu_qos": {
            site.names.cpu_qos_of(p.partition): p.partition for p in site.profiles.values() if not p.gpu
        },
        "groups": {name: _group(site, name) for name in site.groups},
    }
    head = f"-- Make it anew when the site file changes. Rules of your own go into {SITES_FILTER}, beside it."
    return _with_checksum(
        f"{head}\nlocal SITE = {_lua(table)}\n\n{Path(__file__).with_suffix('.lua').read_text()}"
    )


def _with_checksum(text: str) -> str:
    return f"-- Made by `gpudesk site job-submit` ({hashlib.sha256(text.encode()).hexdigest()[:12]}).\n{text}"


def is_as_generated(text: str) -> bool:
    """Whether a job_submit.lua holds nothing of the site's, and so can be replaced."""
    return text == _with_checksum(text.partition("\n")[2])


def _partition(site: BaseSite, name: str) -> dict[str, Any]:
    partition = site.partitions[name]
    return {
        "models": site.models_in(name),
        "shares": max((site.gpus[model].shares or 1 for model in site.models_in(name)), default=1),
        "max_gpus": partition.max_gpus,
        "takes_approvals": bool(partition.approval),
        "per_job": node_limits.per_job(site, name) or None,
        "best_effort_hours": partition.best_effort_hours,
        "default_memory_mb": default_memory_mb(site, name),
    }


def _group(site: BaseSite, name: str) -> dict[str, Any]:
    rules = site.groups[name]
    without_gpu = {site.profiles[p].partition for p in rules.profiles if not site.profiles[p].gpu}
    return {
        "gpus": _gpus(site, rules.profiles),
        "qos": site.names.gpu_qos_of(name),
        "best_effort_qos": site.names.best_effort_qos_of(name),
        # A job without a GPU must not wait for GPU hours.
        "cpu_qos": {
            partition: site.names.cpu_qos_of(partition)
            for partition in sorted(without_gpu)
            if rules.gpu_hours
        },
        "cpus_per_gpu": rules.cpus_per_gpu,
        "memory_gb_per_gpu": rules.memory_gb_per_gpu,
    }


def _gpus(site: BaseSite, profiles: Iterable[str]) -> dict[str, dict[str, list[str]]]:
    """The models that these profiles give, by partition and by Slurm's name for whole GPUs or shares."""
    found: dict[str, dict[str, list[str]]] = {}
    for profile in (site.profiles[name] for name in profiles):
        kinds = found.setdefault(profile.partition, {"gpu": [], "shard": []})
        kinds["shard" if profile.share else "gpu"] += [profile.gpu] if profile.gpu else []
    return found


def _lua(value: object, indent: str = "") -> str:
    if isinstance(value, dict):
        inner = f"{indent}  "
        rows = [
            f"\n{inner}[{_lua(key)}] = {_lua(item, inner)},"
            for key, item in value.items()
            if item or item == {}
        ]
        return f"{{{''.join(rows)}\n{indent}}}" if rows else "{}"
    if isinstance(value, list):
        return f"{{{', '.join(map(_lua, value))}}}"
    if isinstance(value, str):
        escaped = (
            chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:03}"
            for byte in value.encode()
        )
        return f'"{"".join(escaped)}"'
    return str(value).lower()
