"""Notebooks as pods on a Kubernetes cluster."""

from gpudesk.core.feature import Feature

FEATURE = Feature(
    __name__,
    settings=".settings:KubernetesSite",
    site_commands=".cli:app",
    checks=".checks:checks",
)
