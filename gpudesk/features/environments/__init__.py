"""A user's own packages, and their venvs and conda environments as kernels."""

from gpudesk.core.feature import Feature

FEATURE = Feature(
    __name__,
    commands={"kernel": ".kernel_cli:app", "packages": ".packages_cli:app"},
)
