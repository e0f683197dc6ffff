"""Notebooks as pods on a Kubernetes cluster."""

from gpudesk.core.feature import Feature

FEATURE = Feature(
    __name__,
    settings=".settings:KubernetesSite",
    site_commands=".cli:app",
    actions=".actions:ACTIONS",
    records=".shared_limits:add_records",
    checks=".checks:checks",
)
